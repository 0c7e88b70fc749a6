// Gives a kernel the one signature that the machine calls.
#pragma once

#include <llvm/IR/Function.h>

#include <cstdint>
#include <vector>

#include "abi/image.h"
#include "cpu/jit/emitter.h"

namespace cudamem::cpu {

// Where each parameter lies in the buffer that the entry gets.
std::vector<abi::ParamInfo> layOutParameters(const llvm::Function& kernel);

// Adds KernelCode::entry for a lowered kernel.
llvm::Function* addEntry(Emitter& ir, llvm::Function& kernel, bool runsRows);

}  // namespace cudamem::cpu
