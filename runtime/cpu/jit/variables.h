// The storage of an image's variables in global and constant memory.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Module.h>

#include <cstdint>

namespace cudamem::cpu {

inline constexpr unsigned kSharedAddressSpace = 3;

// Of variables, and of functions that are called through pointers.
using Addresses = llvm::DenseMap<const llvm::GlobalValue*, uint64_t>;

// Whether this defines something that needs storage outside shared memory.
bool needsStorage(const llvm::GlobalVariable& variable);

// Both throw Unsupported.
void allocateVariables(const llvm::Module& module, Addresses& addresses);
void initialiseVariables(const llvm::Module& module, const Addresses& addresses);

}  // namespace cudamem::cpu
