// Brings a lifted function into the form that the device pass takes. It runs few of LLVM's passes,
// and none that changes the flow: jump threading would split barriers.
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

void tidyLifted(llvm::Function& function);

// Makes pointers of the parameters that device functions use as such, so that bounds go with them.
void retypePointerParameters(llvm::Module& module);

}  // namespace cudamem::pass
