// Gives an array that is a member of a struct bounds of its own, in IR as clang has just made it.
//
//   %a = gep %S, %s, 0, 1
//   gep [8 x float], %a, 0, %i   ->   gep [8 x float], narrow(%a, 32), 0, %i
//
// Programs leave such arrays on purpose in a few known ways, so these get no bounds: a struct's
// last array, one in a union or in a system header, and any whose pointer is used as something
// other than a pointer to its elements, as by container_of or memcpy.
#pragma once

#include <llvm/IR/Module.h>

#include "ir/options.h"

namespace cudamem::pass {

void narrowMemberArrays(llvm::Module& module, const DeviceOptions& options);

// Takes the narrowing away from accesses that are plainly inside their member, so that the struct
// can still be kept in registers.
void widenSettledMembers(llvm::Function& function);

}  // namespace cudamem::pass
