// Records where a thread traps or fails an assertion, before the context dies of it.
//
//   call @llvm.trap()   ->   call @__cudamem_trap(%site, %tag, %caller);  call @llvm.trap()
#pragma once

#include <llvm/IR/Instruction.h>

#include "bounds/bounds.h"
#include "image/sites.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

bool isTrap(const llvm::Instruction& instruction);

void recordTraps(llvm::Function& function, BoundsBuilder& bounds, const SourceMarks& marks,
                 SiteTable& sites);

// Tells the flow graph that nothing follows a trap or an exit.
void cutAfterEnds(llvm::Function& function);

// Whether the thread ends here other than by returning, through code that needs no value computed
// since the kernel began.
bool beginsAbnormalEnd(const llvm::Instruction& instruction);

}  // namespace cudamem::pass
