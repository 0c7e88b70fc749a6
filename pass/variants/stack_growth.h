// Measures how much checks enlarge the frames of code whose depth the driver cannot see, so that
// the runtime can raise the program's stack limit by as much.
#pragma once

#include <llvm/IR/Module.h>

#include "variants/kernel_variants.h"

namespace cudamem::pass {

// Finds the recursive functions, and what their frames take. For a module that has no checks yet.
void measureRecursion(llvm::Module& module, const DeviceOptions& options);

// Sets KernelInfo::stackGrowth. For a module that is otherwise finished.
void measureStackGrowth(llvm::Module& module, llvm::ArrayRef<KernelVariants> kernels,
                        const DeviceOptions& options);

}  // namespace cudamem::pass
