// Finds out how many registers ptxas gives a kernel.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Module.h>

namespace cudamem::pass {

// Compiles a copy of these kernels. The result, by name, is empty if that cannot be done.
llvm::StringMap<unsigned> probeRegisters(const llvm::Module& module,
                                         llvm::ArrayRef<llvm::Function*> kernels);

}  // namespace cudamem::pass
