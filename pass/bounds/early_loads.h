// Moves a kernel's loads of pointers up, so that their lookups overlap and need no slow path.
//
// A compiler loads a pointer again after each store that might have changed it. But a checked store
// stays within its bounds, so one test shows that it cannot. Another thread cannot either, short of
// a race, until the two have synchronised.
//
//   for (i ...) table[b][i] = 0;   ->   p = table[b];
//                                       (the caller tests that &table[b] is outside p's bounds)
//                                       for (i ...) p[i] = 0;
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Instructions.h>

#include "analysis/pointer_origin.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

// More lookups at once would take too many registers.
inline constexpr size_t kMostLookupsAtOnce = 4;

// The kernel is as before only if no write reaches what one of the loads reads.
struct Overtaking {
  llvm::SmallVector<llvm::LoadInst*, 8> loads;
  llvm::SmallVector<Access, 0> writes;
};

// The pointers that accesses follow and that the table must be asked about.
llvm::SmallSetVector<llvm::Instruction*, 8> loadedRootsOf(llvm::Function& kernel,
                                                          PointerOrigins& origins);

// Moves their loads ahead of the thread's first change, with the loads that bound their loops.
Overtaking loadPointersBeforeStores(llvm::Function& kernel, KernelRoots& roots,
                                    const SourceMarks& marks);

// Says whether a thread that comes to one instruction's block then comes to another's, just once.
class Succession {
 public:
  Succession(llvm::Function& function, const llvm::DominatorTree& tree);
  [[nodiscard]] bool holds(const llvm::Instruction& first, const llvm::Instruction& second) const;

 private:
  const llvm::DominatorTree& tree_;
  llvm::PostDominatorTree after_;
  llvm::LoopInfo loops_;
};

// Puts side by side those that succeed each other, where no change lies between them.
void loadPointersTogether(llvm::Function& kernel, KernelRoots& roots);

}  // namespace cudamem::pass
