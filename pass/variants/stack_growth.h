// Measures how much checks enlarge the frames of code whose depth the driver cannot see, so that
// the runtime can raise the program's stack limit by as much.
#pragma once

#include <llvm/IR/Module.h>

#include "variants/kernel_variants.h"

namespace cudamem::pass {

// Sets KernelInfo::stackGrowth. For a module that is otherwise finished.
void measureStackGrowth(llvm::Module& module, llvm::ArrayRef<KernelVariants> kernels,
                        const DeviceOptions& options);

}  // namespace cudamem::pass
