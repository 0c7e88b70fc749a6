// Carries instructions that the analyses need not understand, as inline assembly.
//
//   @p ex2.approx.f32 %f2, %f1   ->   %f2 = call asm "@$2 ex2.approx.f32 $0,$1;", "=r,r,b,0"(%f1,
//   %p, %f2)
#pragma once

#include <llvm/IR/InlineAsm.h>

#include "lift/frame.h"
#include "ptx/instructions.h"

namespace cudamem::pass {

// As one statement, with their guards. Throws Unsupported.
void carry(Frame& frame, llvm::ArrayRef<const ptx::Statement*> instructions);

// Calls the template. `constraints` has an entry for each output and then for each argument.
llvm::CallInst* emitAssembly(llvm::IRBuilderBase& builder, llvm::Type* result, llvm::StringRef text,
                             std::string constraints, llvm::ArrayRef<llvm::Value*> arguments,
                             ptx::Effect effect);
// The constraint for a register of this type.
const char* constraintFor(const llvm::Type* type);

}  // namespace cudamem::pass
