// Keeps floating-point results the same, bit for bit, when checks split a block.
//
//   %m = fmul contract %a, %b;  %s = fadd contract %m, %c   ->   %s = call @llvm.fma(%a, %b, %c)
#pragma once

#include <llvm/IR/BasicBlock.h>

namespace cudamem::pass {

// The back end fuses a multiplication into an addition only within a block, and in a*b + c*d it
// matters which. This makes the choice that it would make for the block as it stands.
void fuseMultiplies(llvm::BasicBlock& block);

}  // namespace cudamem::pass
