// Says what we could not check, for -Rpass-missed=cudamem.
#pragma once

#include <llvm/IR/Function.h>

#include "analysis/pointer_origin.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

void remarkOnGaps(llvm::Function& function, PointerOrigins& origins, const SourceMarks& marks,
                  const SystemFolders& system);
void remarkOnExemptFunction(const llvm::Function& function);

}  // namespace cudamem::pass
