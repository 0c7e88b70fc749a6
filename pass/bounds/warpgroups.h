// Fits Hopper's warpgroup instructions to checked code.
//
// ptxas runs each wgmma to its end if the kernel makes an indirect call, or may leave a loop with a
// multiply in flight. And it can crash where a call follows a setmaxnreg, so that goes: each warp
// keeps the registers that it began with.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace cudamem::pass {

bool isPartOfMultiply(const llvm::Instruction& instruction);
bool multipliesAsynchronously(const llvm::Function& function);
void waitForMultiplies(llvm::IRBuilderBase& builder);

void dropRegisterMoves(llvm::Function& function);

}  // namespace cudamem::pass
