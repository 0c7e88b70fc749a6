// What the planner of proofs is asked.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/InstrTypes.h>

#include <cstdint>
#include <optional>

namespace cudamem::pass {

// What an access must stay within.
struct ProofTarget {
  enum class Kind : uint8_t {
    Variable,       // A variable of `sizeBytes` bytes, aligned to `alignment`.
    DynamicShared,  // The launch's dynamic shared memory, aligned to `alignment`.
    Parameter,      // The allocation behind the kernel's root number `rootIndex`.
  };
  Kind kind;
  uint64_t sizeBytes = 0;
  uint64_t alignment = 1;
  uint32_t rootIndex = 0;
};

// `at` touches `sizeBytes` bytes at `address` + `offsetBytes`, which must be a multiple of
// `alignment`. `address` is a pointer or, in inline PTX, an integer.
struct ProofQuery {
  llvm::Instruction* at;
  llvm::Value* address;
  int64_t offsetBytes;
  llvm::Value* sizeBytes;  // An integer, not always a constant. Zero bytes touch nothing.
  uint64_t alignment;
  // For a matrix: there are `rows` such ranges, each `rowStride` times `strideUnitBytes` further.
  uint32_t rows = 1;
  llvm::Value* rowStride = nullptr;
  uint32_t strideUnitBytes = 0;
  // For a predicated access: it happens only if this comparison of integers holds.
  llvm::CmpInst::Predicate predicate = llvm::CmpInst::ICMP_NE;
  llvm::Value* left = nullptr;
  llvm::Value* right = nullptr;
  // The narrowed pointers that the address comes from. It must stay within each.
  llvm::SmallVector<llvm::Value*, 1> parts;
};

// Says whether a value is the start of a target: a variable, an alloca, a by-value parameter, a
// pointer parameter, or a pointer loaded from a by-value parameter that never changes.
using TargetOf = llvm::function_ref<std::optional<ProofTarget>(llvm::Value*)>;

}  // namespace cudamem::pass
