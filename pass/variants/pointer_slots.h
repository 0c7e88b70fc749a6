// Lets a pointer keep its origin on its way through a local variable, such as a struct that was
// passed to a function which has been inlined since.
//
//   store %p, %slot;  %q = load %slot;  load %q   ->   load %p
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::pass {

// Leaves alone each variable that an access could be at fault in, and marks the accesses that turn
// out to come after the end of their variable.
void promotePointerSlots(llvm::Function& function);

}  // namespace cudamem::pass
