// Finds the pointers among 64-bit integers, so that an address made of integers has an origin.
//
//   %offset = shl i64 %i, 2
//   %sum = add i64 %base, %offset        ->    %root = inttoptr i64 %base to ptr
//   %address = inttoptr i64 %sum to ptr        %address = getelementptr [4 x i8], ptr %root, i64 %i
//
// A sum has the origin of one operand if the other is plainly an offset: scaled, widened or a small
// constant. An integer of unknown make may be the distance to another buffer, so it counts as an
// offset only beside a value that the front end vouches for, as `ptrtoint (inttoptr x)`. Any other
// sum is a root of its own, and is looked up. No value changes, whatever is guessed.
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::pass {

void inferPointers(llvm::Function& function);

}  // namespace cudamem::pass
