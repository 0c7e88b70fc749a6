// Takes a statement's operands apart. They are text without white space.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <optional>
#include <string>

namespace cudamem::ptx {

bool isNameCharacter(char c);

// Splits at the commas outside brackets, and drops white space.
llvm::SmallVector<std::string, 4> splitList(llvm::StringRef text);

// Those of {a,b}, (a,b) or a|b. Any other operand is its own only element.
llvm::SmallVector<llvm::StringRef, 4> elementsOf(llvm::StringRef operand);

// base, base+8, base+-8 or base-8.
struct Sum {
  llvm::StringRef base;
  llvm::StringRef offset;  // Empty, or with its minus sign.
};
Sum sumIn(llvm::StringRef operand);
// The same in square brackets. Nothing for another operand, or a list such as [texture,{x}].
std::optional<Sum> addressIn(llvm::StringRef operand);

std::optional<int64_t> integerLiteral(llvm::StringRef operand);
// The bits of 0f3F800000 or 0d3FF0000000000000, if it is `bits` wide.
std::optional<uint64_t> floatLiteral(llvm::StringRef operand, unsigned bits);

// The size of a type such as f32 or bf16x2, or zero if this is none.
uint32_t bitsOfType(llvm::StringRef name);

// Puts what `replacement` gives in place of each name. A selector such as the .x of %tid.x stays.
std::string replaceNames(llvm::StringRef operand,
                         llvm::function_ref<std::string(llvm::StringRef)> replacement);

}  // namespace cudamem::ptx
