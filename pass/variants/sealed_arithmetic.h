// Keeps floating-point results the same, bit for bit, when a call is inlined.
//
// A call hides each side from the other. Without it, the back end or ptxas could fuse one side's
// product into the other's sum, or compute an approximation of a constant exactly.
//
//   ret (fmul %a, %b)   ->   ret (call @llvm.nvvm.mul.rn.f(%a, %b))
//   ex2.approx(%x)      ->   ex2.approx(%x ^ %zero)
#pragma once

#include <llvm/IR/Instructions.h>

namespace cudamem::pass {

// Settles how each product is rounded. Returns false if we cannot tell how one would have been, and
// the function then computes what it did.
bool sealArithmetic(llvm::Function& function);

// Whether the call's constant arguments decide an operand of an approximation. ptxas passes some
// constants on to a callee and not others, so only the call itself is sure to give the same bits.
bool approximatesConstant(const llvm::CallInst& call, const llvm::Function& sealed);

// An i32 that no compiler knows to be zero.
llvm::Value* emitHiddenZero(llvm::Function& function);

}  // namespace cudamem::pass
