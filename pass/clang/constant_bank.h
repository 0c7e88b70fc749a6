// Clang puts every const variable in the 64 KiB of constant memory: `__device__ const` tables, and
// even those that only the host uses. nvcc does not, and ptxas refuses a file that overflows it.
//
//   @table = addrspace(4) constant [20000 x i32]   ->   @table = addrspace(1) constant [20000 x
//   i32]
#pragma once

#include <llvm/IR/Module.h>

#include "clang/settings.h"

namespace cudamem::pass {

// Moves such variables to global memory: those that other files expect there, and then the largest
// until the rest fit.
void relieveConstantBank(llvm::Module& module, const Settings& settings);

}  // namespace cudamem::pass
