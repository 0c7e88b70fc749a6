// Turns a module of NVPTX code into one for the host.
#pragma once

#include <llvm/IR/Module.h>

#include <cstdint>

#include "cpu/jit/emitter.h"

namespace cudamem::cpu {

enum class Guards : uint8_t { ExemptFunctions, AllFunctions };

// The steps, in order. Other passes may run between them.
//
// Drops what the GPU's code generator was told, gives undefined arithmetic the GPU's results, and
// keeps the writes of unchecked functions from the host's memory.
void adoptForHost(Emitter& ir, llvm::Module& module, Guards guards);

// Replaces intrinsics, inline PTX and the device's library calls. What the host cannot do becomes
// a call that stops the program, should it ever run.
void lowerDeviceCalls(Emitter& ir, llvm::Module& module);

// Replaces a shared variable by its place in the running block's window.
void placeSharedVariable(Emitter& ir, llvm::GlobalVariable& variable, uint64_t offsetBytes);

}  // namespace cudamem::cpu
