// Finds the loops that a skipped access could keep from ending.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/Function.h>

namespace cudamem::pass {

// Their headers.
llvm::SmallVector<llvm::BasicBlock*> loopsThatFaultsMayKeepGoing(llvm::Function& function);

}  // namespace cudamem::pass
