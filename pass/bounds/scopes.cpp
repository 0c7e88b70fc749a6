#include "bounds/scopes.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "abi/checks.h"
#include "analysis/accesses.h"
#include "bounds/device_library.h"
#include "ir/pointer_marks.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kDynamicStackFlag[] = "cudamem-dynamic-stack";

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
    return callsCheckedVersion(instruction) || isMark(instruction, PointerMark::Expired) ||
           any_of(accessesOf(instruction).list, [&](const Access& access) {
             return (origins.originOf(access.address(), access.space).kinds & kLookedUp) != 0;
           });
  });
}

// What alloca() gives is in no list, and may lie where a callee's variables did.
bool canTellCaller(const CheckedFunction& checked) {
  return checked.isCallee() && !escapingLocals(checked.function).empty() &&
         !checked.function.getParent()->getModuleFlag(kDynamicStackFlag);
}

bool needsScope(const CheckedFunction& checked, PointerOrigins& origins) {
  Function& function = checked.function;
  if (isKernel(function) && callsLibrary(*function.getParent(), LibraryFunction::Leave) &&
      any_of(instructions(function), callsCheckedVersion)) {
    return true;
  }
  return letsVariablesEscape(function) && (canTellCaller(checked) || mayLookUp(function, origins));
}

void storeWord(IRBuilderBase& builder, AllocaInst* scope, size_t index, Value* word,
               bool isVolatile) {
  builder
      .CreateStore(word, builder.CreateConstGEP1_64(builder.getInt64Ty(), scope, index), isVolatile)
      ->setNoSanitizeMetadata();
}

// Variables whose lifetimes do not overlap could share their memory, so the markers go. The stores
// that replace them are volatile, since lookups claim to read nothing.
void followLifetime(AllocaInst& variable, AllocaInst* scope, size_t sizeIndex, Value* size) {
  for (User* user : make_early_inc_range(variable.users())) {
    auto* marker = dyn_cast<LifetimeIntrinsic>(user);
    if (marker == nullptr) continue;
    IRBuilder<> builder(marker);
    const bool ends = marker->getIntrinsicID() == Intrinsic::lifetime_end;
    storeWord(builder, scope, sizeIndex, builder.CreateOr(size, ends ? abi::kOutOfScope : 0), true);
    marker->eraseFromParent();
  }
}

}  // namespace

bool letsVariablesEscape(Function& function) { return !escapingVariables(function).empty(); }

SmallVector<Value*> escapingLocals(Function& function) {
  return to_vector(make_filter_range(escapingVariables(function), IsaPred<AllocaInst, Argument>));
}

bool mayReturnItsLocals(Function& function) {
  Type* result = function.getReturnType();
  return (result->isIntegerTy(64) || result->isAggregateType()) &&
         !escapingLocals(function).empty();
}

void noteDynamicStack(Module& module) {
  const auto isDynamic = [](const Instruction& instruction) {
    const auto* slot = dyn_cast<AllocaInst>(&instruction);
    return slot != nullptr && !slot->isStaticAlloca();
  };
  if (any_of(module, [&](const Function& each) { return any_of(instructions(each), isDynamic); }))
    module.addModuleFlag(Module::Max, kDynamicStackFlag, 1);
}

Value* buildScope(const CheckedFunction& checked, SiteTable& sites) {
  Function& function = checked.function;
  IRBuilder<> builder(&function.getEntryBlock().front());
  Value* outer =
      checked.isCallee()
          ? static_cast<Value*>(function.getArg(firstAddedParameter(function) + kScopePart))
          : builder.getInt64(0);
  PointerOrigins origins(function, checked.roots);
  if (!needsScope(checked, origins)) return outer;

  const SetVector<Value*> variables = escapingVariables(function);
  const bool tellsCaller = canTellCaller(checked);
  for (Value* variable : variables) {
    if (auto* slot = dyn_cast<AllocaInst>(variable)) {
      slot->moveBefore(function.getEntryBlock().begin());
    }
  }
  builder.SetInsertPoint(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  BoundsBuilder bounds(checked, origins, sites);
  SmallVector<Value*> words{outer, builder.getInt64(variables.size())};
  words.resize(sizeof(abi::ScopeHeader) / sizeof(uint64_t), builder.getInt64(0));
  SmallVector<std::pair<AllocaInst*, size_t>> sizeIndices;
  for (Value* variable : variables) {
    if (auto* slot = dyn_cast<AllocaInst>(variable))
      sizeIndices.emplace_back(slot, words.size() + 1);
    const BoundsValues named = bounds.boundsOf(variable, abi::Space::Unknown);
    words.append({named.base, named.size, named.variable});
  }
  AllocaInst* scope = IRBuilder<>(&function.getEntryBlock().front())
                          .CreateAlloca(ArrayType::get(builder.getInt64Ty(), words.size()));
  for (const auto [index, word] : enumerate(words)) storeWord(builder, scope, index, word, false);
  Value* address = builder.CreatePtrToInt(scope, builder.getInt64Ty());
  for (const auto& [slot, index] : sizeIndices) followLifetime(*slot, scope, index, words[index]);
  for (BasicBlock& block : function) {
    if (!tellsCaller || !isa<ReturnInst>(block.getTerminator())) continue;
    builder.SetInsertPoint(block.getTerminator());
    callLibrary(builder, LibraryFunction::Leave, {address});
  }
  return address;
}

}  // namespace cudamem::pass
