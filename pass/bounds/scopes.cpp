#include "bounds/scopes.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "analysis/accesses.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

bool letsAddressGo(const Use& use) {
  const User* user = use.getUser();
  if (const auto* call = dyn_cast<CallBase>(user)) {
    return !call->isInlineAsm() && !isa<IntrinsicInst>(call) && call->isArgOperand(&use) &&
           !call->doesNotCapture(call->getArgOperandNo(&use));
  }
  if (isa<PtrToIntOperator>(user)) return use->getType()->getPointerAddressSpace() == kGenericSpace;
  return isa<InsertValueInst, InsertElementInst, ReturnInst>(user) ||
         (isa<StoreInst>(user) && use.getOperandNo() != StoreInst::getPointerOperandIndex());
}

void addEscaping(const User& user, const DataLayout& layout, SetVector<Value*>& variables) {
  for (const Use& use : user.operands()) {
    if (const auto* folded = dyn_cast<ConstantExpr>(use)) addEscaping(*folded, layout, variables);
    if (!use->getType()->isPointerTy() || !letsAddressGo(use)) continue;
    SmallVector<const Value*> objects;
    getUnderlyingObjects(use, objects, nullptr, /*MaxLookup=*/0);
    for (const Value* object : objects) {
      const std::optional<Root> root = variableAt(*object, layout);
      const auto* slot = dyn_cast<AllocaInst>(object);
      if (root && root->kind != kUnbounded && (slot == nullptr || slot->isStaticAlloca()) &&
          (root->space == abi::Space::Shared || root->space == abi::Space::Local)) {
        variables.insert(const_cast<Value*>(object));
      }
    }
  }
}

SetVector<Value*> escapingVariables(Function& function) {
  SetVector<Value*> variables;
  for (const Instruction& instruction : instructions(function))
    addEscaping(instruction, function.getDataLayout(), variables);
  return variables;
}

bool mayLookUp(Function& function, PointerOrigins& origins) {
  return any_of(instructions(function), [&](Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (call != nullptr && call->getCalledFunction() != nullptr &&
        isCheckedVersion(*call->getCalledFunction())) {
      return true;
    }
    return any_of(accessesOf(instruction).list, [&](const Access& access) {
      return (origins.originOf(access.address(), access.space).kinds & kLookedUp) != 0;
    });
  });
}

// Variables whose lifetimes do not overlap may otherwise share their memory.
void keepForWholeFunction(Value& variable) {
  if (!isa<AllocaInst>(variable)) return;
  for (User* user : make_early_inc_range(variable.users())) {
    if (auto* marker = dyn_cast<LifetimeIntrinsic>(user)) marker->eraseFromParent();
  }
}

}  // namespace

bool letsVariablesEscape(Function& function) { return !escapingVariables(function).empty(); }

Value* buildScope(const CheckedFunction& checked, SiteTable& sites) {
  Function& function = checked.function;
  IRBuilder<> builder(&function.getEntryBlock().front());
  Value* outer =
      checked.isCallee()
          ? static_cast<Value*>(function.getArg(firstAddedParameter(function) + kScopePart))
          : builder.getInt64(0);
  const SetVector<Value*> variables = escapingVariables(function);
  PointerOrigins origins(function, checked.roots);
  if (variables.empty() || !mayLookUp(function, origins)) return outer;

  for (Value* variable : variables) {
    keepForWholeFunction(*variable);
    if (auto* slot = dyn_cast<AllocaInst>(variable)) {
      slot->moveBefore(function.getEntryBlock().begin());
    }
  }
  builder.SetInsertPoint(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  BoundsBuilder bounds(checked, origins, sites);
  SmallVector<Value*> words{outer, builder.getInt64(variables.size())};
  words.resize(sizeof(abi::ScopeHeader) / sizeof(uint64_t), builder.getInt64(0));
  for (Value* variable : variables) {
    const BoundsValues named = bounds.boundsOf(variable, abi::Space::Unknown);
    words.append({named.base, named.size, named.variable});
  }
  AllocaInst* scope = IRBuilder<>(&function.getEntryBlock().front())
                          .CreateAlloca(ArrayType::get(builder.getInt64Ty(), words.size()));
  for (const auto [index, word] : enumerate(words)) {
    builder.CreateStore(word, builder.CreateConstGEP1_64(builder.getInt64Ty(), scope, index))
        ->setNoSanitizeMetadata();
  }
  return builder.CreatePtrToInt(scope, builder.getInt64Ty());
}

}  // namespace cudamem::pass
