// Gives back the mul.wide that lifting took apart. The back end makes it only when it optimises,
// and within a block. ptxas needs it to step an address in one instruction rather than two.
//
//   gep [4 x i8], %p, sext(i32 %i)   ->   gep i8, %p, asm "mul.wide.s32 $0,$1,$2;"(%i, 4)
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::rewriter {

void restoreWideProducts(llvm::Function& function);

}  // namespace cudamem::rewriter
