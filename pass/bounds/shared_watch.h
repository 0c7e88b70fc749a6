// Gives Full a second body, which tracks what has been written to shared memory, for uninit=1.
//
//   k() { body }   ->   k() { if (!watches()) { body } else { poison(tile);  barrier;  body' } }
//
// In body' each shared variable has bounds that fail every test, so that the device library sees
// its accesses, proved ones too. The first body pays for none of that.
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::pass {

// For a kernel that has no checks yet. Leaves it alone if it has no shared memory, is too long, or
// lets anything but its own threads write there.
void addWatchedBody(llvm::Function& kernel);
bool hasWatchedBody(const llvm::Function& kernel);

}  // namespace cudamem::pass
