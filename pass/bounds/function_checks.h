// Checks one function.
#pragma once

#include "bounds/bounds.h"
#include "image/sites.h"
#include "ir/options.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

struct CheckedSummary {
  bool checksAnything = false;  // Itself, or through a call.
  bool readsTable = false;      // Even when every root comes with bounds.
};

// Its calls must already go to checked versions.
CheckedSummary checkFunction(CheckedFunction checked, const SourceMarks& marks, SiteTable& sites);

}  // namespace cudamem::pass
