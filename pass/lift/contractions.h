// Keeps floating-point results the same, bit for bit, when checks split a block.
//
// ptxas fuses a product that has no rounding mode into the sums that use it, if all its users are
// such sums in its own block. So each of those sums gets the product inside its own statement:
//
//   %m = asm "mul.f32 $0,$1,$2;"(%a, %b)
//   %s = asm "add.f32 $0,$1,$2;"(%m, %c)   ->   asm "{mul.f32 t,$1,$2; add.f32 $0,t,$3;}"(%a, %b,
//   %c)
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::pass {

void keepContractionsTogether(llvm::Function& function);

// For code that ptxas would not have optimised: gives each product its rounding mode.
void forbidContractions(llvm::Function& function);

}  // namespace cudamem::pass
