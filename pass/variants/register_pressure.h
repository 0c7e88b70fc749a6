// Estimates, without ptxas, how many registers a variant needs where it usually runs.
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::pass {

// The most 32-bit words that are live at once in code that no unlikely branch leads to. What the
// hardware reads from its constant bank or its special registers does not count.
unsigned registerPressureOf(const llvm::Function& kernel);

}  // namespace cudamem::pass
