// Translates NVVM's intrinsics, by spelling each as the PTX instruction that it stands for.
#pragma once

#include <llvm/IR/Instructions.h>

#include "cpu/jit/emitter.h"

namespace cudamem::cpu {

// Emits the call's work and returns its result, or null if it has none. Throws Unsupported.
llvm::Value* emitNvvmIntrinsic(Emitter& ir, const llvm::CallInst& call);

}  // namespace cudamem::cpu
