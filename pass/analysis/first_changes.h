// Says where a thread can have changed nothing yet but its function's own variables.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/Function.h>

namespace cudamem::pass {

// Good until the function's flow changes.
class FirstChanges {
 public:
  // With `counts`, only the changes that it accepts.
  explicit FirstChanges(llvm::Function& function,
                        llvm::function_ref<bool(llvm::Instruction&)> counts = nullptr);

  [[nodiscard]] bool mayPrecede(const llvm::BasicBlock& block) const;
  [[nodiscard]] bool mayPrecede(const llvm::Instruction& point) const;
  // The block's first instruction with an effect, or null.
  [[nodiscard]] llvm::Instruction* within(const llvm::BasicBlock& block) const;

 private:
  llvm::DenseMap<const llvm::BasicBlock*, llvm::Instruction*> first_;
  llvm::SmallPtrSet<const llvm::BasicBlock*, 32> after_;
};

}  // namespace cudamem::pass
