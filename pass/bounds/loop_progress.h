// Computes, before a loop, the values that it will reach.
//
// ScalarEvolution takes nsw at its word, and a wrapped index is the very bug that we look for. Here
// arithmetic is modular, and each step that needs it not to wrap adds a condition to test at run
// time.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include <optional>

#include "bounds/range_tests.h"

namespace cudamem::pass {

// For a loop in simplified form. All code goes to the end of its preheader. Iterations count from
// 0.
class LoopProgress {
 public:
  // With a `stride`, what moves by that is taken to move by the largest power of two that is known
  // to divide it, in so many more iterations. That covers more values, and needs no division.
  // Nothing else that moves then has a form.
  LoopProgress(llvm::Loop& loop, const llvm::DominatorTree& tree, llvm::Value* stride = nullptr);

  [[nodiscard]] const llvm::Loop& loop() const { return loop_; }
  Builder& builder() { return builder_; }

  // An i64 that no iteration in which `block` runs exceeds, if assumptions() holds; null if
  // unknown.
  llvm::Value* lastIterationOf(const llvm::BasicBlock& block);
  [[nodiscard]] llvm::Value* assumptions() const { return assumptions_; }

  // Gives `value` in iterations 0 and `last`, and adds to `holds` that it moves from one to the
  // other in equal steps without wrapping. Returns false if it is of no such form.
  bool ends(llvm::Value* value, llvm::Value* last, llvm::Value*& atFirst, llvm::Value*& atLast,
            llvm::Value*& holds);

  // first + step * iteration, in the value's own width.
  struct Linear {
    llvm::Value* first;
    llvm::Value* step;
  };
  // The form of a value that is computed without widening anything that moves.
  std::optional<Linear> narrowForm(llvm::Value* value);

  // A value that has as many trailing zeros as `value` has in every iteration, or fewer; or null.
  llvm::Value* lowBits(llvm::Value* value);

 private:
  // How extensions are treated: ignored where only low bits matter, or tested up to `last`.
  struct Walk {
    llvm::Value* last = nullptr;
    llvm::Value* holds = nullptr;
    bool refusesExtensions = false;
    llvm::DenseMap<llvm::Value*, std::optional<Linear>> known = decltype(known)();
  };

  std::optional<Linear> linear(llvm::Value* value, Walk& walk);
  std::optional<Linear> linearInLoop(llvm::Instruction& instruction, Walk& walk);
  std::optional<Linear> inductionVariable(llvm::PHINode& phi, Walk& walk);
  std::optional<Linear> element(llvm::GetElementPtrInst& pointer, Walk& walk);
  std::optional<Linear> extend(std::optional<Linear> narrow, bool isSigned, Walk& walk);
  llvm::Value* exitIteration(llvm::BasicBlock& exiting);
  void assume(llvm::Value* condition);

  llvm::Loop& loop_;
  const llvm::DominatorTree& tree_;
  BuilderAt builder_;
  llvm::Value* stride_;
  unsigned unitBits_ = 0;  // Of the power of two that stands for it.
  llvm::Value* assumptions_;
  llvm::BasicBlock* exiting_ = nullptr;
  std::optional<llvm::Value*> exitIteration_;
};

// The step of a loop whose threads take turns, as in `i += blockDim.x * gridDim.x`, or null.
llvm::Value* threadStrideOf(const llvm::Loop& loop);

}  // namespace cudamem::pass
