#include "clang/constant_bank.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Operator.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "analysis/accesses.h"

#include "ir/annotations.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr uint64_t kBankBytes = 64 << 10;
// What cudamem-nvcc has __constant__ add in relocatable code.
constexpr StringLiteral kDeclaredAnnotation = "cudamem.constant";

uint64_t bytesOf(const GlobalVariable* variable) {
  const DataLayout& layout = variable->getDataLayout();
  return alignTo(layout.getTypeAllocSize(variable->getValueType()),
                 layout.getPreferredAlign(variable));
}

bool isUsedOnlyGenerically(const GlobalVariable& variable) {
  return all_of(variable.users(), [](const User* user) {
    return isa<ConstantExpr>(user) && isa<AddrSpaceCastOperator>(user);
  });
}

void moveToGlobalMemory(GlobalVariable& old) {
  auto* moved =
      new GlobalVariable(*old.getParent(), old.getValueType(), old.isConstant(), old.getLinkage(),
                         old.getInitializer(), "", &old, GlobalValue::NotThreadLocal, kGlobalSpace);
  moved->copyAttributesFrom(&old);
  moved->copyMetadata(&old, 0);
  moved->setComdat(old.getComdat());
  moved->takeName(&old);
  for (User* cast : to_vector(old.users())) {
    cast->replaceAllUsesWith(ConstantExpr::getAddrSpaceCast(moved, cast->getType()));
  }
  old.removeDeadConstantUsers();
  old.eraseFromParent();
}

SmallVector<GlobalVariable*> bankOf(Module& module) {
  return to_vector(make_pointer_range(make_filter_range(module.globals(), [](GlobalVariable& each) {
    return each.getAddressSpace() == kConstantSpace && !each.isDeclaration();
  })));
}

// Other files declare `extern __device__ const` data in global memory.
void moveExported(Module& module) {
  SmallPtrSet<const Value*, 8> declared;
  for (const Annotation& each : takeAnnotations(module, kDeclaredAnnotation))
    declared.insert(each.subject);
  for (GlobalVariable* variable : bankOf(module)) {
    if (variable->hasExternalLinkage() && !declared.contains(variable) &&
        isUsedOnlyGenerically(*variable)) {
      moveToGlobalMemory(*variable);
    }
  }
}

void moveOverflow(Module& module, const Settings& settings) {
  // Clang lists here the variables that are declared __constant__ for the host to write.
  SmallVector<GlobalValue*> declared;
  collectUsedGlobalVariables(module, declared, /*CompilerUsed=*/true);

  SmallVector<GlobalVariable*> bank = bankOf(module);
  uint64_t totalBytes = sum_of(map_range(bank, bytesOf));
  std::ranges::sort(bank, std::greater(), [](const GlobalVariable* variable) {
    return std::pair(bytesOf(variable), variable->getName());
  });
  for (GlobalVariable* variable : bank) {
    if (totalBytes <= kBankBytes) break;
    const bool isOwn = settings.device.isWholeProgram || variable->hasLocalLinkage();
    if (!isOwn || is_contained(declared, variable) || !isUsedOnlyGenerically(*variable)) continue;
    totalBytes -= bytesOf(variable);
    moveToGlobalMemory(*variable);
  }
}

}  // namespace

void relieveConstantBank(Module& module, const Settings& settings) {
  if (settings.standsInForNvcc && !settings.device.isWholeProgram) moveExported(module);
  moveOverflow(module, settings);
}

}  // namespace cudamem::pass
