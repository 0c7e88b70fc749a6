// Calls that return their pointer, and give it other bounds. The optimiser cannot see through them.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace cudamem::pass {

enum class PointerMark : uint8_t {
  Opaque,   // Only hides the pointer from the optimiser.
  Pinned,   // The same, for one round of the optimiser.
  Expired,  // If the pointer is into the local variable that is the second operand, that has ended.
  Watched,  // The device library must see each access to this shared variable.
};

// The result has the first operand's type.
llvm::CallInst* emitMark(llvm::IRBuilderBase& builder, PointerMark mark,
                         llvm::ArrayRef<llvm::Value*> operands);
bool isMark(const llvm::Value& value, PointerMark mark);

// Puts the pointer in the call's place.
void removeMark(llvm::CallInst& call);
void removeMarks(llvm::Module& module, PointerMark mark);

}  // namespace cudamem::pass
