// Takes the slow paths out of a Lean kernel that loads pointers, or that begins with a search.
//
// A thread that has changed nothing yet may begin again. So if a kernel loads its pointers before
// its first store, it needs only the quick lookup. A thread for which that fails runs a fully
// checked copy of the kernel from the top; the others have bounds that are final. Unless the
// kernel's threads meet, any other test that fails so early goes the same way. That also pays in a
// loop that loaded values steer, such as a walk through a tree, which then needs no watch.
//
//   p = table[b];  p[i] = 0;   ->   p = table[b];
//                                   if (!find(p) || p[i] is outside) return fallback(arguments);
//                                   p[i] = 0;
#pragma once

#include <llvm/IR/Function.h>

#include "bounds/bounds.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

// Looks up every loaded pointer that the kernel follows, or none. Returns the block that a failed
// lookup or test leads to, which is empty so far, or null.
llvm::BasicBlock* placeRestarts(CheckedFunction& lean, const SourceMarks& marks, SiteTable& sites);

}  // namespace cudamem::pass
