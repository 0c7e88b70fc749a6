// Keeps out of PTX the characters of source paths that ptxas cannot read.
//
//   .file 1 "/a\"b/x.cu"            ->   .file 1 "/a%22b/x.cu"
//   .loc 1 3 5    // café.cu:3:5    ->   .loc 1 3 5    // caf%C3%A9.cu:3:5
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

// Run it last: reports need the true paths, and do not take them from the PTX.
void escapeFileNamesForPtx(llvm::Module& module);

}  // namespace cudamem::pass
