// Finds the code that may spin until another block, another kernel or the host acts:
//
//   while (atomicAdd(arrived, 0) < gridDim.x) {}    waits
//   while ((job = atomicAdd(next, 1)) < jobs) ...   does not: each round brings the end nearer
//
// In doubt, and for code that it cannot see, the answer is that it may.
#pragma once

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/Module.h>

#include "ir/options.h"

namespace cudamem::pass {

using FunctionSet = llvm::SmallPtrSet<const llvm::Function*, 16>;

// Those with such a loop, and those that may call or launch one of them.
FunctionSet functionsThatMayWait(llvm::Module& module, const DeviceOptions& options);

}  // namespace cudamem::pass
