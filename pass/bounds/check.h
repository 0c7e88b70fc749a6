// An access that needs a check, with everything that its inline test and its slow call read.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <vector>

#include "analysis/accesses.h"
#include "analysis/first_changes.h"
#include "analysis/pointer_origin.h"
#include "bounds/bounds.h"
#include "image/sites.h"
#include "ir/builder.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

// The distance from a variable to a pointer or integer that was computed from it, taken in the
// variable's own space so that no generic address is needed.
llvm::Value* distanceFromVariable(Builder& builder, llvm::Value* base, llvm::Value* variable);

struct Check {
  Access access;
  Origin origin;
  BoundsValues bounds;
  llvm::Value* variableAddress = nullptr;  // Set if the only root is a variable.
  // Set if the root is a place in another block's copy of that variable: how far into it.
  llvm::Value* rootOffset = nullptr;
  llvm::Align rootAlignment;  // What the root is known to have.
  llvm::Align baseAlignment;  // And the base of its bounds.
  // Set if the only root is a kernel's parameter.
  std::optional<uint32_t> rootIndex;
  BoundsBuilder* boundsBuilder = nullptr;
  llvm::Value* site = nullptr;  // An i32.
  llvm::Value* launchTag = nullptr;
  llvm::Value* caller = nullptr;
  // A failed inline test means a fault, so the access can be dropped before anything is recorded.
  bool isFinal = false;
  // Set if a failed test may lead there instead.
  llvm::BasicBlock* restart = nullptr;
  bool restartsIfGather = false;
};

// Finds one function's checks. Good until the function's pointer arithmetic or its flow changes.
class CheckCollector {
 public:
  CheckCollector(const CheckedFunction& checked, const SourceMarks& marks, SiteTable& sites);

  // The block's accesses that are neither exempt nor proved, and that `isWanted`.
  std::vector<Check> collect(llvm::BasicBlock& block,
                             llvm::function_ref<bool(const Access&, const Origin&)> isWanted);

  // For an access that no block lists, and that no proof covers.
  Check checkOf(const Access& access);

  PointerOrigins& origins() { return origins_; }
  BoundsBuilder& bounds() { return bounds_; }
  // Where a thread may go instead of reaching `point`, or null.
  [[nodiscard]] llvm::BasicBlock* restartAt(const llvm::Instruction& point) const;

 private:
  bool needsCheck(const Access& access, const AccessFacts& facts, const Origin& origin);
  Check makeCheck(const Access& access, const AccessFacts& facts, const Origin& origin);
  llvm::Value* countFromOwnVariable(Check& check);
  void noteUseOfRoot(const Check& check, uint32_t rootIndex);
  llvm::Value* siteOf(const Check& check, const AccessFacts& facts, llvm::Value* variable);

  const CheckedFunction& checked_;
  const SourceMarks& marks_;
  SiteTable& sites_;
  PointerOrigins origins_;
  BoundsBuilder bounds_;
  FirstChanges changes_;
};

// The site of an access, for its place number `place`.
Site describeSite(const Access& access, const AccessFacts& facts, abi::Space space, unsigned place);

}  // namespace cudamem::pass
