#include "ir/annotations.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>

using namespace llvm;

namespace cudamem::pass {
namespace {

SmallVector<uint64_t, 3> numbersIn(const Value* arguments) {
  SmallVector<uint64_t, 3> numbers;
  const auto* holder = dyn_cast<GlobalVariable>(arguments->stripPointerCasts());
  if (holder == nullptr) return numbers;
  while (const auto* number = dyn_cast_or_null<ConstantInt>(
             holder->getInitializer()->getAggregateElement(numbers.size())))
    numbers.push_back(number->getZExtValue());
  return numbers;
}

}  // namespace

SmallVector<Annotation> takeAnnotations(Module& module, StringRef text) {
  SmallVector<Annotation> annotated;
  GlobalVariable* list = module.getNamedGlobal("llvm.global.annotations");
  if (list == nullptr) return annotated;
  SmallVector<Constant*> others;
  for (Value* operand : list->getInitializer()->operand_values()) {
    auto* entry = cast<Constant>(operand);
    StringRef own;
    if (getConstantStringInfo(entry->getOperand(1), own) && own == text) {
      annotated.push_back(
          {entry->getOperand(0)->stripPointerCasts(), numbersIn(entry->getOperand(4))});
    } else {
      others.push_back(entry);
    }
  }
  if (!others.empty()) {
    auto* type = ArrayType::get(others.front()->getType(), others.size());
    list->replaceInitializer(ConstantArray::get(type, others));
  } else {
    list->eraseFromParent();
  }
  return annotated;
}

void adoptClusterDims(Module& module) {
  for (auto& [subject, sizes] : takeAnnotations(module, "cudamem.cluster_dims")) {
    // All zeros leave the size to the launch.
    sizes.resize(3, sizes.empty() ? 0 : 1);
    if (auto* kernel = dyn_cast<Function>(subject)) {
      kernel->addFnAttr("nvvm.cluster_dim",
                        join(map_range(sizes, [](uint64_t size) { return utostr(size); }), ","));
      kernel->removeDeadConstantUsers();
    }
  }
}

}  // namespace cudamem::pass
