// Mends what clang gets wrong in relocatable device code, and nvlink would refuse.
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

void mendForLinking(llvm::Module& module);

}  // namespace cudamem::pass
