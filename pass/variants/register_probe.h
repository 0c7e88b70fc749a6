// Finds out how many registers and how much stack ptxas gives a function.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Module.h>

#include "ir/options.h"

namespace cudamem::pass {

struct Usage {
  unsigned registers = 0;  // In a whole program only kernels have any, for their callees too.
  unsigned frameBytes = 0;
};

// Compiles a copy of these functions and all that they call. The result, by name, is empty if that
// cannot be done.
llvm::StringMap<Usage> probeUsage(const llvm::Module& module, llvm::ArrayRef<llvm::Function*> roots,
                                  const DeviceOptions& options);

}  // namespace cudamem::pass
