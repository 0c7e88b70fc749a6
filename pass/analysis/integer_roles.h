// Guesses which 64-bit integers are addresses and which are offsets. See prove/infer_pointers.h.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

namespace cudamem::pass {

class IntegerRoles {
 public:
  explicit IntegerRoles(llvm::Function& function);

  // The operand that this sum, difference or rounding stays close to. Null if we cannot tell.
  [[nodiscard]] llvm::Value* baseOf(const llvm::Instruction& step) const;

 private:
  // Each says more than those before it.
  enum class Role : uint8_t {
    Unseen,
    Offset,
    Opaque,   // Nothing speaks for either.
    Vouched,  // The front end says that it is a pointer.
    Pointer,  // It was one, or becomes one.
    Mixed,    // Made of several pointers, such as a distance between two.
    Partial,  // It has the upper half of a pointer, or a tag, and may still lack the lower half.
  };

  [[nodiscard]] Role roleOf(const llvm::Value* value) const;
  [[nodiscard]] Role compute(const llvm::Instruction& instruction) const;
  [[nodiscard]] Role roleOfArithmetic(const llvm::Instruction& step) const;

  llvm::DenseMap<const llvm::Value*, Role> roles_;
};

}  // namespace cudamem::pass
