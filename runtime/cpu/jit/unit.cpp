#include "cpu/jit/unit.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "cpu/jit/emitter.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

bool isShared(const GlobalValue& global) { return global.getAddressSpace() == kSharedAddressSpace; }

bool isCalleeUse(const Use& use) {
  const auto* call = dyn_cast<CallBase>(use.getUser());
  return call != nullptr && call->isCallee(&use);
}

Constant* numberFor(const GlobalValue& global, uint64_t address) {
  return ConstantExpr::getIntToPtr(ConstantInt::get(Type::getInt64Ty(global.getContext()), address),
                                   global.getType());
}

Function* declareIn(Module& module, const Function& original) {
  Function* copy = Function::Create(original.getFunctionType(), GlobalValue::ExternalLinkage,
                                    original.getName(), module);
  copy->setAttributes(original.getAttributes());
  return copy;
}

}  // namespace

Unit::Unit(ArrayRef<Function*> roots, const SharedLayout& indirect) : roots_(roots) {
  functions_.insert_range(roots);
  for (size_t next = 0; next < functions_.size(); ++next) visit(*functions_[next]);

  if (callsIndirectly_) shared_ = indirect;
  for (const GlobalValue* global : others_) {
    if (isShared(*global)) placeShared(cast<GlobalVariable>(*global));
  }
}

void Unit::placeShared(const GlobalVariable& variable) {
  if (shared_.offsets.contains(variable.getName().str())) return;
  uint64_t offsetBytes = kDynamicSharedOffset;
  if (!variable.isDeclaration()) {
    const DataLayout& layout = variable.getDataLayout();
    offsetBytes = alignTo(shared_.endBytes, layout.getPreferredAlign(&variable));
    shared_.endBytes = offsetBytes + layout.getTypeAllocSize(variable.getValueType());
    if (shared_.endBytes > kDynamicSharedOffset) {
      throw Unsupported("more static shared memory than a block can have");
    }
  }
  shared_.offsets[variable.getName().str()] = offsetBytes;
}

void Unit::visit(const Function& function) {
  for (const Instruction& instruction : instructions(function)) {
    if (const auto* variable = dyn_cast<AllocaInst>(&instruction)) {
      variablesBytes_ += function.getDataLayout().getTypeAllocSize(variable->getAllocatedType());
    }
    for (const Use& use : instruction.operands()) {
      const auto* callee = dyn_cast<Function>(use->stripPointerCastsAndAliases());
      if (isCalleeUse(use) && callee == nullptr && !isa<InlineAsm>(use)) callsIndirectly_ = true;
      if (isCalleeUse(use) && callee != nullptr && !callee->isDeclaration()) {
        functions_.insert(callee);
      }
      if (const auto* constant = dyn_cast<Constant>(use)) visit(*constant);
    }
  }
}

void Unit::visit(const Constant& constant) {
  if (const auto* global = dyn_cast<GlobalValue>(&constant)) {
    others_.insert(global);
    return;
  }
  for (const Value* operand : constant.operands()) visit(*cast<Constant>(operand));
}

Unit::Copy Unit::copy(const Addresses& addresses) const {
  Copy result{std::make_unique<Module>("", roots_.front()->getContext())};
  Module& module = *result.module;
  ValueToValueMapTy copies;
  for (const Function* function : functions_) copies[function] = declareIn(module, *function);
  for (const GlobalValue* global : others_) {
    const GlobalObject* object = global->getAliaseeObject();
    const auto* function = dyn_cast<Function>(object);
    if (copies.count(object) != 0) {
      Value* known = copies[object];
      copies[global] = known;
    } else if (function != nullptr && function->isDeclaration()) {
      copies[global] = declareIn(module, *function);
    } else if (isShared(*global)) {
      copies[global] = new GlobalVariable(
          module, global->getValueType(), /*isConstant=*/false, GlobalValue::ExternalLinkage,
          nullptr, global->getName(), nullptr, GlobalValue::NotThreadLocal, kSharedAddressSpace);
    } else if (function != nullptr || addresses.contains(object)) {
      copies[global] = numberFor(*global, addresses.lookup(object));
    } else {
      throw Unsupported("code that uses " + demangle(global->getName()) +
                        ", which is defined in no checked file");
    }
  }

  for (const Function* original : functions_) {
    auto* function = cast<Function>(copies[original]);
    for (const auto [from, to] : zip(original->args(), function->args())) copies[&from] = &to;
    SmallVector<ReturnInst*> returns;
    CloneFunctionInto(function, original, copies, CloneFunctionChangeType::DifferentModule,
                      returns);
    function->setVisibility(GlobalValue::DefaultVisibility);
    if (!is_contained(roots_, original)) function->setLinkage(GlobalValue::InternalLinkage);
  }
  // A function has one address, wherever it is taken.
  for (const Function* original : functions_) {
    if (const uint64_t address = addresses.lookup(original)) {
      copies[original]->replaceUsesWithIf(numberFor(*original, address),
                                          [](Use& use) { return !isCalleeUse(use); });
    }
  }
  for (const Function* root : roots_) result.roots.push_back(cast<Function>(copies[root]));
  return result;
}

}  // namespace cudamem::cpu
