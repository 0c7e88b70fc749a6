// Emits the inline tests. One test covers all accesses whose addresses differ by constants.
//
// A test that holds proves its accesses good. None leans on nsw or inbounds, and none can wrap.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include <cstdint>
#include <optional>

#include "bounds/check.h"
#include "ir/builder.h"

namespace cudamem::pass {

// An address as base + the sum of index * scale + constant.
struct AddressForm {
  struct Term {
    llvm::Value* index;  // Without its extension to 64 bits.
    int64_t scale;
    bool isUnsigned;
    bool operator==(const Term&) const = default;
  };
  llvm::Value* base = nullptr;
  llvm::SmallVector<Term, 2> terms;
  int64_t constant = 0;
  // The first term's index is `stem` + `addend`, in the index's own width.
  llvm::Value* stem = nullptr;
  int64_t addend = 0;
};

// Simple accesses whose addresses differ by constants, provided that one index does not wrap.
class RangeGroup {
 public:
  explicit RangeGroup(const Check& first);

  // The distance from the first member's address, if the check can join.
  [[nodiscard]] std::optional<int64_t> distanceTo(const Check& check) const;
  bool tryAdd(const Check& check);

  // The member whose operands the test reads.
  [[nodiscard]] const Check& anchor() const { return *anchor_; }

  [[nodiscard]] llvm::ArrayRef<const Check*> members() const { return members_; }

  // What the test is computed from. The first three may change from one iteration to the next.
  struct Operands {
    // An index or an address if there is a window; else the lowest byte's offset in the bounds.
    llvm::Value* position = nullptr;
    llvm::Value* index = nullptr;          // Set if it must be kept from wrapping.
    llvm::Value* alignmentBits = nullptr;  // Null if the alignment is known.
    llvm::Value* low = nullptr;            // The window.
    llvm::Value* high = nullptr;
    bool isSigned = false;
  };
  Operands emitOperands(Builder& builder) const;
  llvm::Value* emitTest(Builder& builder, const Operands& operands) const;
  llvm::Value* emitTest(Builder& builder) const;

  llvm::Value* emitIsAligned(Builder& builder, llvm::Value* alignmentBits) const;

  // The address, whose first term is a 32-bit index; null if it has no such term.
  [[nodiscard]] const AddressForm* indexedForm() const;
  // For two such groups: whether they touch the same bytes when those indices are equal.
  [[nodiscard]] bool differsOnlyInIndex(const RangeGroup& other) const;
  // The operands for another value of that index, without the alignment.
  Operands emitOperandsAt(Builder& builder, llvm::Value* index) const;

 private:
  [[nodiscard]] std::optional<int64_t> positionOf(const Check& check,
                                                  const AddressForm& form) const;
  bool findIndexWindow(Operands& operands) const;
  llvm::Value* emitLimit(Builder& builder) const;

  llvm::SmallVector<const Check*, 4> members_;
  const Check* anchor_;
  AddressForm form_;  // The anchor's, whose addend is the least.
  int64_t firstPosition_;
  int64_t begin_;
  int64_t end_;
  int64_t maxAddend_;
  const Check* mostAligned_;
  int64_t mostAlignedPosition_;
};

// Adds the check to the first group that takes it, or starts one if there are fewer than `most`.
bool addToGroups(llvm::SmallVectorImpl<RangeGroup>& groups, const Check& check, size_t most);

// For one access of any shape.
llvm::Value* emitTest(Builder& builder, const Check& check);

// Calls the device library, which records a fault. The result says whether to perform the access.
llvm::Value* emitSlowCall(Builder& builder, const Check& check);

// For a final check: see fault_notes.h. `sizeBytes` is null unless it differs from the access's
// own.
void noteUnless(Builder& builder, llvm::Value* holds, const Check& check,
                llvm::Value* sizeBytes = nullptr);

}  // namespace cudamem::pass
