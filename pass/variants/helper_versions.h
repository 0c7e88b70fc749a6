// Makes the plain and the checked version of each device function that was not inlined.
//
//   f(p)   ->   f__cudamem_plain(p)                                       called by Plain
//               f__cudamem_v3(p, tag, caller, scope, depth, bounds)          called by the others
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Module.h>

#include <vector>

#include "bounds/bounds.h"

namespace cudamem::pass {

inline constexpr llvm::StringLiteral kPlainHelperSuffix = "__cudamem_plain";

class HelperVersions {
 public:
  // Looks at the module as the optimiser left it.
  HelperVersions(llvm::Module& module, const DeviceOptions& options);

  // Each redirects the function's calls, and makes the versions that they need.
  void callPlain(llvm::Function& caller);
  void callChecked(llvm::Function& caller);

  // A function that can be called from elsewhere or through a pointer becomes a wrapper of its
  // checked version; the other originals go. If the module is to be linked, such a function also
  // gets a plain version, to measure its registers by. Returns every function that is yet to get
  // its checks.
  std::vector<CheckedFunction> finish();

  [[nodiscard]] bool callsOtherModules() const { return callsOtherModules_; }

 private:
  llvm::Function* plainOf(llvm::Function& original);
  llvm::Function* checkedOf(llvm::Function& original);
  void guessIndirectCalls(llvm::Function& caller);
  void becomeWrapper(llvm::Function& original);

  const DeviceOptions& options_;
  llvm::SetVector<llvm::Function*> versioned_;  // Those that hold or lead to a check.
  llvm::SmallVector<llvm::Function*> addressTaken_;
  llvm::SmallVector<llvm::Function*> checkedInPlace_;
  llvm::SmallVector<llvm::Function*> exempt_;
  llvm::DenseMap<llvm::Function*, llvm::Function*> plain_;
  llvm::DenseMap<llvm::Function*, llvm::Function*> checked_;
  std::vector<CheckedFunction> toCheck_;
  bool callsOtherModules_ = false;
};

}  // namespace cudamem::pass
