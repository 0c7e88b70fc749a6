// Finds the memory that an instruction touches.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/Support/Alignment.h>

#include <cstdint>

#include "abi/records.h"
#include "analysis/access.h"

namespace cudamem::pass {

// A quick first test: inline PTX need not admit that it touches memory.
inline bool mayAccessMemory(const llvm::Instruction& instruction) {
  return instruction.mayReadOrWriteMemory() || llvm::isa<llvm::CallBase>(instruction);
}

Accesses accessesOf(llvm::Instruction& instruction);

// Its only access, if that reads into its result: a load, or the like in inline PTX.
std::optional<Access> loadOf(llvm::Instruction& instruction);

bool isCompareAndSwap(const llvm::Instruction& instruction);

// For a front end to say that a correct program may read unwritten bytes here.
void allowUnwrittenBytes(llvm::Instruction& read);

// Every access of a block, in order, with the alignment that it needs once the back end has fused
// it with its neighbours.
llvm::SmallVector<Access, 0> accessesOf(llvm::BasicBlock& block);

// Whether the instruction may neither be copied nor put under a condition that differs between
// threads: a barrier, a warp operation, or a call that may hold one.
bool mustStayConverged(const llvm::Instruction& instruction);

}  // namespace cudamem::pass
