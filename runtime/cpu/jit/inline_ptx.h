// Translates an asm statement.
#pragma once

#include <llvm/IR/Instructions.h>

#include "cpu/jit/emitter.h"

namespace cudamem::cpu {

// Replaces the call, which `ir` must have been moved to. Throws Unsupported, having changed
// nothing.
void lowerInlinePtx(Emitter& ir, llvm::CallInst& call);

}  // namespace cudamem::cpu
