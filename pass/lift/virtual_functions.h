// Finds the functions that a call through a pointer can reach, if all of them are virtual.
//
// A function's address means something only in the program's own module, so checked code cannot
// call it. But a virtual table never changes, and so says which function an address stands for:
//
//   call %f(a)   ->   if (%f == A's table[2]) A::at(a);  else if (%f == B's table[2]) B::at(a);
//                     else trap;
//
// CUDA gives no meaning to an address from another module, so the last case is a fault.
#pragma once

#include <llvm/ADT/MapVector.h>

#include "ptx/program.h"

namespace cudamem::pass {

struct VirtualFunction {
  ptx::Found<ptx::Function> function;
  // Each table that has it, with its place there.
  llvm::SmallVector<std::pair<ptx::Found<ptx::Variable>, uint64_t>, 1> slots;
};

class VirtualFunctions {
 public:
  // Reads all of the program's code.
  explicit VirtualFunctions(const ptx::Program& program);

  // Those that take and give parameters of these sizes. Throws Unsupported if there is none, or if
  // the call may reach a function that no table has.
  [[nodiscard]] llvm::SmallVector<const VirtualFunction*> fitting(
      llvm::ArrayRef<uint64_t> resultBytes, llvm::ArrayRef<uint64_t> paramBytes) const;

 private:
  void addVariable(ptx::Found<ptx::Variable> variable);
  void addCode(const ptx::Module& file, const ptx::Function& function);
  VirtualFunction* takeAddress(const ptx::Module& file, llvm::StringRef name);

  const ptx::Program& program_;
  // Every function whose address is taken. One that is not virtual has no slot.
  llvm::MapVector<const ptx::Function*, VirtualFunction> targets_;
};

}  // namespace cudamem::pass
