#include "constant_bank.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Operator.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "accesses.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr uint64_t kBankBytes = 64 << 10;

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

}  // namespace

void relieveConstantBank(Module& module) {
  // Clang lists here the variables that are declared __constant__ for the host to write.
  SmallVector<GlobalValue*> declared;
  collectUsedGlobalVariables(module, declared, /*CompilerUsed=*/true);

  uint64_t totalBytes = 0;
  SmallVector<GlobalVariable*> movable;
  for (GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() != kConstantSpace || variable.isDeclaration()) continue;
    totalBytes += bytesOf(&variable);
    if (!is_contained(declared, &variable) && isUsedOnlyGenerically(variable)) {
      movable.push_back(&variable);
    }
  }
  std::ranges::sort(movable, std::greater(), [](const GlobalVariable* variable) {
    return std::pair(bytesOf(variable), variable->getName());
  });
  for (GlobalVariable* variable : movable) {
    if (totalBytes <= kBankBytes) break;
    totalBytes -= bytesOf(variable);
    moveToGlobalMemory(*variable);
  }
}

}  // namespace cudamem::pass
