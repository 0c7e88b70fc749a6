#include "analysis/element_uses.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "analysis/accesses.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr size_t kMaxFollowed = 256;

bool contains(const Type* whole, const Type* part) {
  return whole == part ||
         any_of(whole->subtypes(), [&](const Type* inner) { return contains(inner, part); });
}

class Trail {
 public:
  Trail(ArrayType& array, const DataLayout& layout, const DeviceOptions& options)
      : array_(array), options_(options) {
    Type* element = &array;
    while (element->isArrayTy()) element = element->getArrayElementType();
    elementBytes_ = layout.getTypeAllocSize(element);
  }

  bool follow(const Use& first) {
    if (!step(first)) return false;
    for (size_t next = 0; next < pointers_.size(); ++next) {
      if (next == kMaxFollowed ||
          !all_of(pointers_[next]->uses(), [&](const Use& use) { return step(use); })) {
        return false;
      }
    }
    return true;
  }

 private:
  bool step(const Use& use) {
    auto* user = cast<Instruction>(use.getUser());
    if (const auto* element = dyn_cast<GetElementPtrInst>(user)) {
      pointers_.insert(user);
      // Bytes are how a program walks over any object.
      Type* type = element->getSourceElementType();
      return !type->isIntegerTy(8) && contains(&array_, type);
    }
    if (isa<PHINode, SelectInst, AddrSpaceCastInst>(user)) {
      pointers_.insert(user);
      return true;
    }
    if (isa<ReturnInst>(user)) return stepOut(*user->getFunction());
    if (auto* store = dyn_cast<StoreInst>(user); store != nullptr && use.getOperandNo() == 0) {
      return stepThrough(dyn_cast<AllocaInst>(store->getPointerOperand()));
    }
    for (const Access& access : accessesOf(*user).list) {
      if (access.addressOperand == use.getOperandNo())
        return access.constantSize().value_or(~uint64_t{0}) <= elementBytes_;
    }
    const auto* call = dyn_cast<CallInst>(user);
    const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    if (callee == nullptr || callee->isDeclaration() || callee->isInterposable() ||
        use.getOperandNo() >= callee->arg_size()) {
      return false;
    }
    pointers_.insert(callee->getArg(use.getOperandNo()));
    return true;
  }

  bool stepThrough(const AllocaInst* variable) {
    if (variable == nullptr || !isAllocaPromotable(variable)) return false;
    for (const User* user : variable->users()) {
      if (isa<LoadInst>(user)) pointers_.insert(user);
    }
    return true;
  }

  bool stepOut(const Function& function) {
    if (!options_.isWholeProgram || function.hasAddressTaken()) return false;
    pointers_.insert_range(function.users());
    return true;
  }

  ArrayType& array_;
  const DeviceOptions& options_;
  uint64_t elementBytes_;
  SmallSetVector<const Value*, 16> pointers_;
};

}  // namespace

bool reachesOnlyElements(const Use& use, ArrayType& array, const DeviceOptions& options) {
  return Trail(array, cast<Instruction>(use.getUser())->getDataLayout(), options).follow(use);
}

}  // namespace cudamem::pass
