// Chooses a shape for each check of a block. See guards.h.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <vector>

#include "bounds/range_tests.h"
#include "ir/options.h"

namespace cudamem::pass {

struct GuardStep {
  enum class Shape : uint8_t {
    Branch,      // The checks of one instruction.
    Region,      // From the first check's instruction to the last's.
    Predicated,  // One access, or the scalars that the back end will fuse into one.
  };
  Shape shape;
  llvm::SmallVector<const Check*, 4> checks;
  llvm::SmallVector<RangeGroup, 0> groups;  // Not for a branch.
};

// In the order of their first instructions. Predicated steps may lie within a region.
std::vector<GuardStep> planGuards(llvm::BasicBlock& block, llvm::ArrayRef<Check> checks,
                                  const PointerOrigins& origins, Effort effort);

// The values that a check's inline test may read.
llvm::SmallVector<llvm::Value*, 5> testInputs(const Check& check);

// Whether a predicated access can be sent to another address, rather than jumped over.
bool canRedirect(const Check& check);

}  // namespace cudamem::pass
