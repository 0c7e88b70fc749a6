// Puts the checks into a block, in the cheapest of three shapes.
//
// A region tests all the accesses whose addresses are known at its start, and then runs untouched,
// or else as a copy that asks about each access. A predicated access, such as a gather, is sent to
// a harmless address if its test fails, and leaves a note of the fault: a branch
// between loads keeps them from overlapping. Anything else is guarded by a branch of its own.
//
//   region       p[i]; p[i + 1];   ->   if (both are inside) { p[i]; p[i + 1]; } else { a copy }
//   predicated   x = p[j];         ->   x = *(inside ? &p[j] : &zeros);  note(inside, j);
//   branch       p[k] = x;         ->   if (inside || __cudamem_judge(...)) p[k] = x;
#pragma once

#include <vector>

#include "bounds/check.h"
#include "ir/builder.h"
#include "ir/options.h"

namespace cudamem::pass {

// Splits the block and gives its values new users. So that the checks of other blocks stay good,
// blocks must be taken after those that they dominate.
void emitChecks(llvm::BasicBlock& block, const std::vector<Check>& checks,
                const PointerOrigins& origins, Effort effort);

// Before the access: whether it may go ahead. A fault is recorded. With `exactSize`, its own may be
// an overestimate.
llvm::Value* emitIsAllowed(Check check,
                           llvm::function_ref<llvm::Value*(Builder&)> exactSize = nullptr);
// Where it is left out, its result is zero.
void performOnlyIf(llvm::Instruction& instruction, llvm::Value* condition);

}  // namespace cudamem::pass
