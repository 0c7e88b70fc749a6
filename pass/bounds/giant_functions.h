// Keeps compile time linear. ptxas takes about the square of the number of blocks in a function,
// and each check adds some, so a function with thousands of checks is cut into pieces.
//
//   kernel() { a; b; c; }   ->   kernel() { piece1(); piece2(); c; }
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

// For a module whose checks are all in place.
void splitGiantFunctions(llvm::Module& module);

bool isInPieces(const llvm::Function& function);

}  // namespace cudamem::pass
