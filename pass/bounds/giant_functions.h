// Keeps compile time linear. ptxas takes about the square of the number of blocks in a function,
// and each check adds some, so a function with thousands of checks is cut into pieces. One with
// hundreds gives up only code that runs after a failed test, and only if it pays for calls already.
//
//   kernel() { a; b; c; }   ->   kernel() { piece1(); piece2(); c; }
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace cudamem::pass {

// Says that what the branch's second successor dominates runs only after a failed test.
void markSlowSide(llvm::BranchInst& branch);

// For a module whose checks are all in place.
void splitGiantFunctions(llvm::Module& module);

// The first such call costs a function registers, even if it never runs.
bool makesCallsThatReturn(const llvm::Function& variant);

// Whether code that always runs was cut out of it.
bool isInPieces(const llvm::Function& function);

}  // namespace cudamem::pass
