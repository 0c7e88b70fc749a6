// Reads what our headers tell the pass through clang's `annotate` attribute.
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

struct Annotation {
  llvm::Value* subject;
  llvm::SmallVector<uint64_t, 3> numbers;  // The attribute's further arguments.
};

// Also removes them, since they would keep their subjects alive.
llvm::SmallVector<Annotation> takeAnnotations(llvm::Module& module, llvm::StringRef text);

// Gives kernels the sizes that __cluster_dims__ declares.
void adoptClusterDims(llvm::Module& module);

}  // namespace cudamem::pass
