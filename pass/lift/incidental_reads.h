// Finds the reads whose bytes a correct program need never have written. Clang's IR and the names
// of source files tell of them, and PTX may have neither.
//
//   %a = load %in;  %b = load %in + 4;  store %a, %out;  store %b, %out + 4     a struct's padding
//   %w = load %p;  store (%w & ~7) | %bits, %p                                  a bit-field's
//   neighbours any read without a line in one of CUB's or Thrust's kernels                 the rest
//   of a tile
#pragma once

#include <llvm/IR/Function.h>

namespace cudamem::pass {

void markIncidentalReads(llvm::Function& function);

}  // namespace cudamem::pass
