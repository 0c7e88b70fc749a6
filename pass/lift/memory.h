// Lifts ordinary loads and stores. Those of shared memory, and those with a guard or with a
// qualifier that LLVM would lose, are carried: the pass reads them as it does any inline PTX.
//
//   ld.global.nc.v2.f32 {a, b}, [p+8]   ->   load <2 x i32>, ptr addrspace(1) (p + 8),
//   !invariant.load
#pragma once

#include "lift/frame.h"

namespace cudamem::pass {

// Whether the instruction is one that must be lifted even under a guard, which is then a branch.
bool mustBeLifted(const ptx::Statement& instruction);

// Ignores the guard. False, having emitted nothing, for an instruction that is to be carried. A
// load reads only the elements that have a byte in `usedBytes`.
bool liftAccess(Frame& frame, const ptx::Statement& instruction, uint64_t usedBytes);

// The generic pointer for the base of an address in any space but shared.
llvm::Value* pointerFor(Frame& frame, llvm::StringRef base);

}  // namespace cudamem::pass
