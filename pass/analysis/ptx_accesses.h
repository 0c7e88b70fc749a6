// Finds the accesses of inline PTX, and of the NVVM intrinsics that stand for PTX instructions.
#pragma once

#include <llvm/IR/Instructions.h>

#include "analysis/access.h"

namespace cudamem::pass {

void addInlinePtxAccesses(llvm::CallBase& call, Accesses& result);
void addIntrinsicAccesses(llvm::CallBase& call, Accesses& result);

// Clang takes all inline PTX for convergent. This says whether it is, or cannot be copied.
bool inlinePtxMustStayConverged(const llvm::CallBase& call);

bool inlinePtxHasBranches(const llvm::CallBase& call);

// Whether the call is inline PTX, one of whose instructions has this qualifier.
bool inlinePtxSays(const llvm::CallBase& call, llvm::StringRef qualifier);

// Whether later inline PTX may use a name that this declares, or a carry that it sets.
bool inlinePtxLeavesState(const llvm::CallBase& call);

// Whether the call is inline PTX that turns its one operand from a generic address into another.
bool convertsAddressOnly(const llvm::CallBase& call);

// Whether the call is inline PTX of the one unconditional instruction `opcode`, such as trap.
bool isInlinePtxOnly(const llvm::CallBase& call, llvm::StringRef opcode);

// Of inline PTX that is one instruction, the value of the operand after its result. May be null.
llvm::Value* inlinePtxSource(const llvm::CallBase& call);

}  // namespace cudamem::pass
