// Tests once, before a loop, every address that the loop will reach.
#pragma once

#include "bounds.h"
#include "sites.h"
#include "source_marks.h"

namespace cudamem::pass {

// Gives each innermost loop whose accesses move in equal steps a copy in which they need no check,
// to run when their first and last addresses are good. A failed test is no finding: the original
// loop runs, and is checked like any other code. Returns the number of accesses covered.
unsigned versionLoops(const CheckedFunction& checked, const SourceMarks& marks, SiteTable& sites);

}  // namespace cudamem::pass
