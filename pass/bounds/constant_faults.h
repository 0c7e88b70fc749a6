// Rescues the faults that the optimiser can see, and would delete as undefined: a constant index
// past a local array, or a write to a __constant__ variable.
//
//   store 1, gep(%four_ints, 16)   ->   store 1, gep(call @__cudamem_opaque(%four_ints), 16)
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::pass {

// Passes the address of each such access through an opaque mark.
void hideConstantFaults(llvm::Function& function);

// PTX has no such instruction. For when the checks that report them are in place.
void dropConstantWrites(llvm::Module& module);

}  // namespace cudamem::pass
