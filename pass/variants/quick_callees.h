// Takes the slow calls out of a checked callee, which would save registers for them on each entry.
//
// A call that has changed nothing yet may begin again. So if all of a function's tests come before
// its first store, a failed one can hand the whole call to a copy that has the slow paths.
//
//   f(p) { if (p[0] is outside) judge(); return p[0]; }
//     ->   f(p) { if (p[0] is outside) return f_slow(p); return p[0]; }
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

// For a module whose checks are all in place, with the library's hot functions inlined.
void makeCalleesQuick(llvm::Module& module);

}  // namespace cudamem::pass
