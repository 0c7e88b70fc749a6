// Tells whether a program uses a pointer into an array as nothing but that.
#pragma once

#include <llvm/IR/DerivedTypes.h>
#include <llvm/IR/Use.h>

#include "ir/options.h"

namespace cudamem::pass {

// Whether all that comes of this use are subscripts and steps in the array's own types, and
// accesses of one element at most. Follows the pointer through variables, calls and returns, in IR
// that has not been optimised. False if it loses the trail.
bool reachesOnlyElements(const llvm::Use& use, llvm::ArrayType& array,
                         const DeviceOptions& options);

}  // namespace cudamem::pass
