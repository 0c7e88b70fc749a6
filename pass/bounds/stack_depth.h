// Finds a recursion that overflows the stack that the program has asked for.
//
//   call @f(...)   ->   %next = %depth + {1 level, the frame's bytes}
//                       if (call @__cudamem_descend(%next)) call @f(..., %next)
//
// Checks enlarge frames, so the stack pointer says nothing about the program as it was. The count
// is of the least that it would take: what fits without us is never reported.
#pragma once

#include <llvm/IR/Module.h>

#include <optional>

#include "bounds/bounds.h"
#include "image/sites.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

// Notes which functions are recursive, on them and so on their copies, and returns them.
llvm::SmallVector<llvm::Function*> markRecursion(llvm::Module& module);
bool isRecursive(const llvm::Function& function);

// Says what a level of it costs. `measuredBytes` is its frame by ptxas, if that is known.
void chargeFrame(llvm::Function& recursive, std::optional<unsigned> measuredBytes,
                 const DeviceOptions& options);
// Zero unless it is recursive.
unsigned chargedBytesOf(const llvm::Function& function);

// For a function whose checks are in place.
void guardRecursiveCalls(llvm::Function& function, BoundsBuilder& bounds, const SourceMarks& marks,
                         SiteTable& sites);

}  // namespace cudamem::pass
