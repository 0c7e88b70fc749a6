// Makes the plain and the checked version of each device function that was not inlined.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Module.h>

#include <vector>

#include "bounds.h"

namespace cudamem::pass {

inline constexpr llvm::StringLiteral kPlainHelperSuffix = "__cudamem_plain";

class HelperVersions {
 public:
  // Looks at the module as the optimiser left it.
  explicit HelperVersions(llvm::Module& module);

  // Each redirects the function's calls, and makes the versions that they need.
  void callPlain(llvm::Function& caller);
  void callChecked(llvm::Function& caller);

  // A function that can be called from elsewhere or through a pointer becomes a wrapper of its
  // checked version; the other originals go. Returns every function that is yet to get its checks.
  std::vector<CheckedFunction> finish();

  [[nodiscard]] bool callsOtherModules() const { return callsOtherModules_; }

 private:
  llvm::Function* plainOf(llvm::Function& original);
  llvm::Function* checkedOf(llvm::Function& original);
  void guessIndirectCalls(llvm::Function& caller);
  void becomeWrapper(llvm::Function& original);

  llvm::SetVector<llvm::Function*> versioned_;  // Those that hold or lead to a check.
  llvm::SmallVector<llvm::Function*> addressTaken_;
  llvm::SmallVector<llvm::Function*> checkedInPlace_;
  llvm::SmallVector<llvm::Function*> exempt_;
  llvm::DenseMap<llvm::Function*, llvm::Function*> plain_;
  llvm::DenseMap<llvm::Function*, llvm::Function*> checked_;
  std::vector<CheckedFunction> toCheck_;
  bool callsOtherModules_ = false;
};

// Defined in another file of the program, and not by CUDA.
bool isInOtherModule(const llvm::Function& function);

bool isExempt(const llvm::Function& function);

}  // namespace cudamem::pass
