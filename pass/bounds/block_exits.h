// Finds accesses to the shared memory of a cluster's block that has exited, which end the context.
//
//   %v = load %remote   ->   if (no sign of any exit || its block is there) %v = load %remote
//   ret                 ->   call @__cudamem_stamp(exited);  ret
//
// No thread waits for another, so a block may still exit between the test and the access.
#pragma once

#include "bounds/bounds.h"
#include "image/sites.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

// For before any function is checked. Returns whether the module has anything to guard.
bool noteClusterAccesses(llvm::Module& module);

// For before the function's other checks. Does nothing where no address is mapped.
void guardAgainstExits(const CheckedFunction& checked, const SourceMarks& marks, SiteTable& sites);

}  // namespace cudamem::pass
