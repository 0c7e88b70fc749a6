#include "bounds/fallback.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "ir/checked_calls.h"
#include "ir/functions.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kFallbackAttribute[] = "cudamem-fallback";

// The pointers that are made of integer parameters or read from structs, by their root.
using InnerRoots = MapVector<uint32_t, SmallVector<Instruction*>>;

InnerRoots innerRootsOf(Function& kernel, KernelRoots& roots) {
  PointerOrigins origins(kernel, &roots);
  InnerRoots found;
  for (Instruction& instruction : instructions(kernel)) {
    if (!instruction.getType()->isPointerTy()) continue;
    const Root root = origins.rootOf(&instruction, abi::Space::Unknown);
    if (root.kind == kKernelParameter) found[root.parameterIndex].push_back(&instruction);
  }
  return found;
}

// A copy that takes each of those as one more parameter, since parameters come with their bounds.
Function* withRootsAsParameters(Function& kernel, KernelRoots& roots, size_t count) {
  SmallVector<Type*> parameters(kernel.getFunctionType()->params());
  parameters.append(count, PointerType::get(kernel.getContext(), 0));
  Function* copy = Function::Create(FunctionType::get(kernel.getReturnType(), parameters, false),
                                    GlobalValue::InternalLinkage, "", kernel.getParent());
  copyBody(kernel, *copy);
  for (const auto& [parameter, root] :
       zip_equal(drop_begin(copy->args(), kernel.arg_size()), innerRootsOf(*copy, roots))) {
    for (Instruction* pointer : root.second) {
      pointer->replaceAllUsesWith(
          IRBuilder<>(pointer).CreateAddrSpaceCast(&parameter, pointer->getType()));
      pointer->eraseFromParent();
    }
  }
  return copy;
}

Value* valueOfRoot(IRBuilderBase& builder, Function& kernel, const abi::RootInfo& root) {
  Argument* parameter = kernel.getArg(root.param);
  if (!parameter->hasByValAttr())
    return builder.CreateBitOrPointerCast(parameter, builder.getPtrTy());
  return builder.CreateAlignedLoad(
      builder.getPtrTy(),
      builder.CreateInBoundsPtrAdd(parameter, builder.getInt64(root.offsetBytes)),
      commonAlignment(parameter->getParamAlign().valueOrOne(), root.offsetBytes));
}

// For a call that may return, ptxas saves the convergence barriers of the loops that it is reached
// from, in each of their rounds.
void endThreadAtReturns(Function& function) {
  for (BasicBlock& block : function) {
    auto* exit = dyn_cast<ReturnInst>(block.getTerminator());
    if (exit == nullptr) continue;
    IRBuilder<> builder(exit);
    builder.CreateCall(
        InlineAsm::get(FunctionType::get(builder.getVoidTy(), false), "exit;", "", true));
    changeToUnreachable(exit);
  }
  function.setDoesNotReturn();
}

}  // namespace

Fallback makeFallback(Function& kernel, KernelRoots& roots) {
  const auto innerRoots = to_vector(make_first_range(innerRootsOf(kernel, roots)));
  Function* body = withRootsAsParameters(kernel, roots, innerRoots.size());
  Function* fallback = declareChecked(*body);
  copyBodyToChecked(*body, *fallback);
  body->eraseFromParent();
  fallback->setName(checkedNameOf(kernel.getName()));
  fallback->setCallingConv(CallingConv::C);
  fallback->setLinkage(GlobalValue::InternalLinkage);
  dropKernelAttributes(*fallback);
  for (const Argument& parameter : fallback->args())
    fallback->removeParamAttr(parameter.getArgNo(), kGridConstant);
  fallback->addFnAttr(Attribute::NoInline);
  fallback->addFnAttr(kFallbackAttribute);
  return {fallback, innerRoots};
}

bool isFallback(const Function& function) { return function.hasFnAttribute(kFallbackAttribute); }

void callFallback(const CheckedFunction& lean, BasicBlock& restart, const Fallback& fallback,
                  SiteTable& sites) {
  // Like Full, the fallback copes with any bounds, so it adds no condition for running Lean.
  const CheckedFunction full{lean.function, lean.options, abi::Variant::Full, lean.roots,
                             lean.kernelId};
  PointerOrigins origins(lean.function, lean.roots);
  BoundsBuilder bounds(full, origins, sites);
  Function& callee = *fallback.function;
  endThreadAtReturns(callee);
  restart.getTerminator()->eraseFromParent();
  IRBuilder<> builder(&restart);
  if (DISubprogram* scope = lean.function.getSubprogram()) {
    builder.SetCurrentDebugLocation(DILocation::get(scope->getContext(), 0, 0, scope));
  }

  const unsigned context = firstAddedParameter(callee);
  const unsigned own = context - fallback.innerRoots.size();
  SmallVector<Value*> arguments(callee.arg_size(), builder.getInt64(0));
  arguments[context + kTagPart] = bounds.launchTag();
  const auto passBounds = [&](unsigned first, const BoundsValues& known) {
    arguments[first] = known.base;
    arguments[first + 1] = known.size;
  };
  for (unsigned index = 0; index < own; ++index) {
    Argument* parameter = lean.function.getArg(index);
    arguments[index] = parameter;
    const std::optional<unsigned> first = boundsParameter(callee, index);
    if (!first || parameter->use_empty()) continue;
    if (origins.rootOf(parameter, abi::Space::Unknown).kind == kKernelParameter) {
      passBounds(*first, bounds.boundsOf(parameter, abi::Space::Unknown));
    } else {
      static_assert(abi::rootBounds(1, abi::RootState::Unresolved).base == 1);
      arguments[*first] = builder.CreateAnd(builder.CreatePtrToInt(parameter, builder.getInt64Ty()),
                                            abi::kAddressMask);
    }
  }
  for (const auto [index, root] : zip_equal(seq(own, context), fallback.innerRoots)) {
    arguments[index] = valueOfRoot(builder, lean.function, (*lean.roots)[root]);
    passBounds(*boundsParameter(callee, index), bounds.boundsOfParameter(root));
  }
  builder.CreateCall(&callee, arguments)
      ->setAttributes(callee.getAttributes().removeFnAttributes(callee.getContext()));
  builder.CreateUnreachable();
}

}  // namespace cudamem::pass
