// Marks the pointers that may lead into a local variable where its scope has ended.
//
// Where %p may be to %x:
//
//   lifetime.end(%x);  load %p   ->   lifetime.end(%x);  load expired(%p, %x)
//   ret %p                       ->   ret expired(%p, %x)
//
// The mark costs a comparison of bounds, so a pointer that is not to %x after all draws no report.
// scopes.h sees to pointers that stay in memory.
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::pass {

// For before each pass that may promote such a variable, or delete such an access. A variable whose
// address waits in another one is kept until that has been promoted.
void markExpiredAccesses(llvm::Function& function);

// For a function that is about to be checked. Also marks arguments, and the pointer returned.
void markExpiredPointers(llvm::Function& function);

}  // namespace cudamem::pass
