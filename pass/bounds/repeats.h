// Judges an access to shared memory once, however often unrolling has repeated it. Its bounds
// cannot change, so the answer holds. A repeated fault then counts as one.
//
//   a = tile[i];  ...  b = tile[i];   ->   ok = inside || __cudamem_judge(...);
//                                          if (ok) a = tile[i];  ...  if (ok) b = tile[i];
#pragma once

#include "bounds/bounds.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

void judgeRepeatsOnce(const CheckedFunction& checked, const SourceMarks& marks, SiteTable& sites);

}  // namespace cudamem::pass
