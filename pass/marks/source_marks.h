// Remembers where each access was written, and what is proved of it, across the optimiser.
//
// The optimiser drops the location of an access that it hoists, and gives line 0 to two that it
// merges. A mark is an alias scope in a domain of our own: no `noalias` list names it, so it
// changes no decision, and LLVM keeps it when it moves an access and takes the union when it merges
// two.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/ValueHandle.h>

#include <deque>
#include <optional>

#include "analysis/accesses.h"
#include "ir/facts.h"
#include "ir/functions.h"
#include "ir/source_frames.h"
#include "marks/arm_lines.h"

namespace cudamem::pass {

using Place = llvm::SmallVector<SourceFrame, 4>;

struct AccessFacts {
  llvm::SmallVector<Place, 1> places;  // More than one if the optimiser merged accesses.
  Proved readProved = Proved::Never;
  Proved writeProved = Proved::Never;
  bool isExempt = false;
  bool wasAggregate = false;  // Is part of what the source wrote as one copy.

  [[nodiscard]] Proved provedOf(const Access& access) const {
    return access.isRead() ? readProved : writeProved;
  }
};

// The select or phi that says which of the merged accesses runs, and for each arm its place.
struct PlaceChoice {
  llvm::Instruction* decider;
  llvm::SmallVector<unsigned, 2> placeOfArm;
};

class SourceMarks {
 public:
  explicit SourceMarks(const SystemFolders& system) : system_(system) {}

  // Notes the functions that are exempt or belong to libdevice, before they are inlined.
  void noteFunctions(llvm::Module& module);

  // Marks accesses that have a location, and gives a location back to those that lost theirs.
  void refresh(llvm::Function& function);
  // The part of that which cannot wait: marks the accesses that have no mark, such as a memset just
  // made of stores, and takes note of copied selects and phis before their arms are reordered.
  void markNew(llvm::Function& function);

  // Records what is proved of this instruction, and of whatever the optimiser makes of it.
  void setProved(llvm::Instruction& instruction, Proved read, Proved write);

  // Whether the instruction needs no check because of where it was written.
  [[nodiscard]] bool isExempt(const llvm::Instruction& instruction) const;

  // Replaces marks by final facts, which survive cloning. For when the optimiser is done.
  void settle(llvm::Function& function);
  [[nodiscard]] AccessFacts factsOf(const llvm::Instruction& instruction) const;
  static std::optional<PlaceChoice> choiceOf(llvm::Instruction& instruction,
                                             const AccessFacts& facts);
  static void strip(llvm::Function& function);

  struct Mark {
    const llvm::DILocation* location = nullptr;
    // Values by which to recognise this access among those that it is merged with.
    llvm::SmallVector<llvm::WeakTrackingVH, 0> hints;
    std::optional<Proved> readProved;  // Absent if the access does not read.
    std::optional<Proved> writeProved;
    bool isTrusted = false;  // libdevice's use of its own tables.
    bool wasAggregate = false;
  };

 private:
  [[nodiscard]] llvm::SmallVector<const Mark*, 2> marksOf(const llvm::Instruction& access) const;
  void replaceMarks(llvm::Instruction& access, llvm::SmallVector<Mark, 1> marks);
  [[nodiscard]] bool isExempt(const llvm::DILocation* location) const;

  const SystemFolders& system_;
  std::deque<Mark> marks_;
  std::deque<AccessFacts> facts_;
  ArmLines arms_;
  llvm::DenseSet<const llvm::DISubprogram*> exempt_;
};

}  // namespace cudamem::pass
