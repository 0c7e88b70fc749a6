// Checks that the operands of wgmma lie in the block's shared memory.
//
//   fence; wgmma %a, %b; wgmma %c, %d   ->   if (the furthest is outside) report()
//                                            fence; wgmma %a, %b; wgmma %c, %d
//
// A descriptor does not say which variable it came from. A faulty multiply still runs: ptxas would
// serialise them all if one could be left out.
#pragma once

#include "bounds/bounds.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

void checkMatrices(const CheckedFunction& checked, BoundsBuilder& bounds, const SourceMarks& marks,
                   SiteTable& sites);

}  // namespace cudamem::pass
