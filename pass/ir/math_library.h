// The toolkit's math functions, which clang links into device code.
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

bool isMathLibraryFunction(const llvm::Function& function);

// LLVM fuses a product into a sum even if the rounded product is used too, and nvcc does not. Some
// functions compute that rounding's error, and powf then loses several bits.
void keepSharedProductsRounded(llvm::Module& module);

}  // namespace cudamem::pass
