#include "ir/math_library.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

using namespace llvm;

namespace cudamem::pass {
namespace {

bool isSumUse(const Use& use) {
  const unsigned opcode = cast<Instruction>(use.getUser())->getOpcode();
  return opcode == Instruction::FAdd || opcode == Instruction::FSub;
}

}  // namespace

bool isMathLibraryFunction(const Function& function) {
  const StringRef name = function.getName();
  return function.getSubprogram() == nullptr &&
         (name.starts_with("__nv_") || name.starts_with("__internal_"));
}

void keepSharedProductsRounded(Module& module) {
  for (Function& function : make_filter_range(module, isMathLibraryFunction)) {
    for (Instruction& product : make_early_inc_range(instructions(function))) {
      if (product.getOpcode() != Instruction::FMul || product.hasOneUse() ||
          none_of(product.uses(), isSumUse)) {
        continue;
      }
      IRBuilder<> builder(product.getNextNode());
      product.replaceUsesWithIf(builder.CreateArithmeticFence(&product, product.getType()),
                                isSumUse);
    }
  }
}

}  // namespace cudamem::pass
