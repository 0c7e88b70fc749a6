// Tests once, before a loop, every address that the loop will reach.
//
//   for (i = a; i < b; ++i) p[i] = 0;   ->   if (p[a] and p[b - 1] are inside) the loop, unchecked
//                                            else the loop, with a check of p[i]
#pragma once

#include "bounds/bounds.h"
#include "image/sites.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

// Gives each innermost loop whose accesses move in equal steps a copy in which they need no check,
// to run when their first and last addresses are good. A failed test is no finding: the original
// loop runs, and is checked like any other code. Returns the number of accesses covered.
unsigned versionLoops(const CheckedFunction& checked, const SourceMarks& marks, SiteTable& sites);

}  // namespace cudamem::pass
