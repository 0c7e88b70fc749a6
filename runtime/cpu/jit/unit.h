// The part of an image that is compiled together: some functions and all that they call.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Module.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "cpu/jit/variables.h"
#include "cpu/machine/memory.h"

namespace cudamem::cpu {

// Where shared variables lie in a block's window, by name.
struct SharedLayout {
  std::map<std::string, uint64_t> offsets;
  uint64_t endBytes = kReservedSharedBytes;
};

class Unit {
 public:
  struct Copy {
    std::unique_ptr<llvm::Module> module;
    llvm::SmallVector<llvm::Function*> roots;  // Only these are external.
  };

  // `indirect` is the layout of the functions that are called through pointers. It is built on if
  // the unit makes such calls. Throws Unsupported.
  Unit(llvm::ArrayRef<llvm::Function*> roots, const SharedLayout& indirect);

  // In the copy, whatever has an address is that number, and shared variables are declarations.
  [[nodiscard]] Copy copy(const Addresses& addresses) const;

  [[nodiscard]] bool callsIndirectly() const { return callsIndirectly_; }
  [[nodiscard]] uint64_t variablesBytes() const { return variablesBytes_; }
  [[nodiscard]] const SharedLayout& sharedLayout() const { return shared_; }
  [[nodiscard]] uint32_t staticSharedBytes() const {
    return shared_.endBytes - kReservedSharedBytes;
  }

 private:
  void visit(const llvm::Function& function);
  void visit(const llvm::Constant& constant);
  void placeShared(const llvm::GlobalVariable& variable);

  llvm::SmallVector<llvm::Function*> roots_;
  llvm::SetVector<const llvm::Function*> functions_;
  llvm::SetVector<const llvm::GlobalValue*> others_;  // Those that are used but not defined here.
  SharedLayout shared_;
  bool callsIndirectly_ = false;
  uint64_t variablesBytes_ = 0;
};

}  // namespace cudamem::cpu
