// Tells the branches that lead to slow paths.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/ProfDataUtils.h>

#include <optional>

namespace cudamem::pass {

// The number of the successor that a branch's weights say is seldom taken.
inline std::optional<unsigned> unlikelySideOf(const llvm::Instruction& terminator) {
  uint64_t taken = 0;
  uint64_t other = 0;
  if (!llvm::isa<llvm::BranchInst>(terminator) || !extractBranchWeights(terminator, taken, other))
    return std::nullopt;
  return taken < other ? 0 : 1;
}

}  // namespace cudamem::pass
