// Runs a kernel's IR thread by thread, to find the addresses that it really stores to.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Function.h>

#include <cstdint>
#include <random>
#include <span>

#include "proof/proof.h"

namespace cudamem::test {

// The address of every global variable.
inline constexpr uint64_t kVariableAddress = uint64_t{1} << 60;

using StoreObserver = llvm::function_ref<void(const llvm::Instruction&, uint64_t address)>;

// Loads give random values, and a broken promise gives one of the results that an optimiser might.
// A thread stops early if it runs long, divides by zero or meets an instruction unknown here.
void interpret(const llvm::Function& kernel, const proof::LaunchShape& shape,
               std::span<const int64_t> arguments, std::mt19937_64& random, StoreObserver observe);

}  // namespace cudamem::test
