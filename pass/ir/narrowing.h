// Stands in the IR for a pointer that may reach only a part of its buffer.
//
//   cudamem_narrow(%p, %n)   ->   call @llvm.ptrmask(%p, call @__cudamem_part(%n))
//
// The mask has every bit set, which the optimiser cannot know. So it keeps the mark in its place,
// and still sees which object the pointer is to.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <optional>

namespace cudamem::pass {

struct Narrowing {
  llvm::Value* pointer;    // Where the part begins, with the bounds of the whole.
  llvm::Value* sizeBytes;  // An i64.
  // Set if the part is a member of a struct, and not the program's own choice. May be empty.
  std::optional<llvm::StringRef> member;
};

// The result is a generic pointer, as `narrowing.pointer` must be.
llvm::Value* emitNarrowing(llvm::IRBuilderBase& builder, const Narrowing& narrowing);
std::optional<Narrowing> narrowingOf(const llvm::Value& value);

// Turns the calls that <cudamem.h> makes under the flag into narrowings.
void adoptNarrowingCalls(llvm::Module& module);

// Separates the narrowings that the optimiser has combined, and drops those that it has taken
// apart.
void repairNarrowings(llvm::Module& module);

// For when the checks are in place.
void removeNarrowings(llvm::Module& module);

}  // namespace cudamem::pass
