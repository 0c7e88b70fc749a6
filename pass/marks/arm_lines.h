// Which source line each arm of a select or phi stands for, where that chooses among accesses that
// the optimiser merged. The lines are metadata, so that copies have them too. But passes reorder
// arms and leave metadata as it is, so each one's arms are also followed by value and by block.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/ValueHandle.h>

#include <cstdint>
#include <map>
#include <optional>

namespace cudamem::pass {

llvm::iterator_range<llvm::Use*> armsOf(llvm::Instruction& decider);

class ArmLines {
 public:
  using Lines = llvm::SmallVector<uint64_t, 2>;

  void note(llvm::Instruction& decider, const Lines& lines);
  // Puts the lines in the order that the arms have now, and drops those that no longer match.
  void follow(llvm::Function& function);

  // Empty if there are none.
  static Lines of(llvm::Instruction& decider);
  static void strip(llvm::Instruction& instruction);

 private:
  struct Arm {
    llvm::WeakTrackingVH value;
    llvm::WeakTrackingVH block;  // Null in a select.
    uint64_t line;
  };
  struct Seen {
    llvm::WeakVH decider;  // Null once it is deleted, and its address may be another's.
    llvm::SmallVector<Arm, 2> arms;
  };

  static std::optional<uint64_t> lineOf(const llvm::Use& arm, llvm::ArrayRef<Arm> before);
  static Lines linesNow(llvm::Instruction& decider, llvm::ArrayRef<Arm> before);

  std::map<const llvm::Instruction*, Seen> seen_;
};

}  // namespace cudamem::pass
