// Gives indices into shared memory the meaning that they have on a GPU.
//
// A shared address has 32 bits, so an unsigned index that has wrapped below zero steps back:
//
//   int* centre = tile + 1;  centre[threadIdx.x - 1]     gep(centre, zext i)  ->  gep(centre, sext
//   i)
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::pass {

void signSharedIndices(llvm::Function& function);

}  // namespace cudamem::pass
