// A builder that simplifies what it is asked for.
#pragma once

#include <llvm/Analysis/InstSimplifyFolder.h>
#include <llvm/IR/IRBuilder.h>

namespace cudamem::pass {

using Builder = llvm::IRBuilder<llvm::InstSimplifyFolder>;

// Inserts before `point`, with its source location.
class BuilderAt : public Builder {
 public:
  explicit BuilderAt(llvm::Instruction* point)
      : Builder(point->getContext(), llvm::InstSimplifyFolder(point->getDataLayout())) {
    SetInsertPoint(point);
  }
};

}  // namespace cudamem::pass
