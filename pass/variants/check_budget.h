// Bounds the compile time. A checked variant takes about four times as long to compile as Plain,
// nearly all of it for its checks, so a module pays for only so many of them.
//
//   k with 40 checks     ->   Plain, Lean, Full, SelfContained
//   k with 4000 checks   ->   Plain, and SelfContained with simple checks
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

#include "marks/source_marks.h"

namespace cudamem::pass {

inline constexpr size_t kVariantBudgetChecks = 1000;

// SelfContained is always made, so no access loses its check.
struct Allowance {
  bool lean = false;
  bool full = false;
  bool needsSimpleChecks = false;
};

// The kernels with the fewest checks are served first.
llvm::DenseMap<const llvm::Function*, Allowance> shareBudget(
    llvm::ArrayRef<llvm::Function*> functions, const SourceMarks& marks);

}  // namespace cudamem::pass
