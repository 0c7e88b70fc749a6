// The names of one function while it is lifted, and the values of its operands.
//
// Each register is a stack slot of an integer type, until mem2reg. An address is an integer too: a
// 32-bit offset for shared memory, and the generic address for every other space. So of all the
// conversions between spaces, only those of shared memory remain.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <deque>
#include <optional>

#include "lift/symbols.h"

namespace cudamem::pass {

struct Register {
  llvm::AllocaInst* slot = nullptr;
  bool isByte = false;  // It is kept in 16 bits, since LLVM has no smaller registers.

  [[nodiscard]] llvm::Type* type() const { return slot->getAllocatedType(); }
};

class Frame {
 public:
  Frame(llvm::Function& function, Symbols& symbols);

  llvm::IRBuilder<>& builder() { return builder_; }
  Symbols& symbols() { return symbols_; }

  void openScope() { scopes_.emplace_back(); }
  void closeScope() { scopes_.pop_back(); }
  void declare(const ptx::Variable& variable);
  void declareMemory(llvm::StringRef name, llvm::Value* pointer);
  void declareLabel(llvm::StringRef name, llvm::BasicBlock* block);

  std::optional<Register> findRegister(llvm::StringRef name);
  // The pointer to a variable or parameter, in its own address space. Null if there is none.
  llvm::Value* findMemory(llvm::StringRef name);
  // Throws Unsupported.
  llvm::BasicBlock* label(llvm::StringRef name);

  // Whether `read` can give the operand's value.
  bool canRead(llvm::StringRef operand, unsigned bits);
  // Cut or zero-extended to `bits`. Throws Unsupported.
  llvm::Value* read(llvm::StringRef operand, unsigned bits);
  // Fits the value to the register. Under a guard, the register keeps its value if that is false.
  void write(llvm::StringRef name, llvm::Value* value, bool isSigned = false);
  void setGuard(llvm::Value* guard) { guard_ = guard; }

  // A 64-bit address, with the word of the front end that it is one: see prove/infer_pointers.h.
  llvm::Value* vouchFor(llvm::Value* address);

  // Turns the registers into values.
  void promoteRegisters();

 private:
  struct Family {
    ptx::Variable declared;
    llvm::StringMap<Register> members;
  };
  struct Scope {
    llvm::StringMap<Family> registers;
    llvm::StringMap<llvm::Value*> memory;
    llvm::StringMap<llvm::BasicBlock*> labels;
  };

  llvm::AllocaInst* newSlot(llvm::Type* type);

  llvm::Function& function_;
  Symbols& symbols_;
  llvm::IRBuilder<> builder_;
  std::deque<Scope> scopes_;
  std::vector<llvm::AllocaInst*> slots_;
  llvm::Value* guard_ = nullptr;
};

}  // namespace cudamem::pass
