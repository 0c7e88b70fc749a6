#include "host/host_calls.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/EHPersonalities.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "host/host_call_plan.h"
#include "host/host_tables.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

bool isCalleeUse(const Use& use) {
  const auto* call = dyn_cast<CallBase>(use.getUser());
  return call != nullptr && call->isCallee(&use);
}

// Hands out a function that calls `api` wherever the module takes the address of `api`. Units share
// one copy, so that such pointers still compare equal.
void replaceAddressByThunk(Function& api) {
  // The address of a weak function is taken to test whether it exists.
  if (api.isVarArg() || api.hasExternalWeakLinkage() || all_of(api.uses(), isCalleeUse)) return;
  Module& module = *api.getParent();
  Function* thunk =
      Function::createWithDefaultAttr(api.getFunctionType(), GlobalValue::LinkOnceODRLinkage, 0,
                                      kThunkPrefix + api.getName(), &module);
  thunk->setVisibility(GlobalValue::HiddenVisibility);
  thunk->setComdat(module.getOrInsertComdat(thunk->getName()));
  const AttributeList passing = api.getAttributes().removeFnAttributes(module.getContext());
  thunk->setAttributes(passing.addFnAttributes(
      module.getContext(), AttrBuilder(module.getContext(), thunk->getAttributes().getFnAttrs())));
  api.replaceUsesWithIf(thunk, [](Use& use) { return !isCalleeUse(use); });

  IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", thunk));
  CallInst* call = builder.CreateCall(&api, SmallVector<Value*>(make_pointer_range(thunk->args())));
  call->setAttributes(passing);
  builder.CreateRet(call);
}

// A place that is reached exactly when the call has returned.
BasicBlock::iterator afterReturn(CallBase& call) {
  auto* invoke = dyn_cast<InvokeInst>(&call);
  if (invoke == nullptr) return std::next(call.getIterator());
  BasicBlock* successor = invoke->getNormalDest();
  if (successor->getSinglePredecessor() == nullptr || isa<PHINode>(successor->front())) {
    successor = SplitBlockPredecessors(successor, {invoke->getParent()}, ".returned");
  }
  return successor->getFirstInsertionPt();
}

// A kernel can be called through a pointer without <<<>>>. nvcc's stub then returns, where clang's
// would launch with whatever is on the stack.
void returnIfUnconfigured(Function& stub) {
  const auto pop = find_if(instructions(stub), [](const Instruction& instruction) {
    const auto* call = dyn_cast<CallBase>(&instruction);
    return call != nullptr && call->getCalledOperand()->getName() == kPopConfiguration &&
           call->getType()->isIntegerTy() && call->use_empty();
  });
  if (pop == inst_end(stub) || !stub.getReturnType()->isVoidTy()) return;
  auto& call = cast<CallBase>(*pop);
  IRBuilder<> builder(stub.getContext());
  BasicBlock* failed = BasicBlock::Create(stub.getContext(), "cudamem.unconfigured", &stub);
  ReturnInst::Create(stub.getContext(), failed)->setDebugLoc(call.getDebugLoc());
  builder.SetInsertPoint(afterReturn(call));
  SplitBlockAndInsertIfThen(builder.CreateIsNotNull(&call), builder.GetInsertPoint(),
                            /*Unreachable=*/false, nullptr, nullptr, nullptr, failed);
}

BasicBlock* addCleanupPad(Function& function) {
  Module& module = *function.getParent();
  IRBuilder<> builder(BasicBlock::Create(module.getContext(), "cudamem.unwind", &function));
  if (!function.hasPersonalityFn()) {
    FunctionCallee personality =
        module.getOrInsertFunction(getEHPersonalityName(EHPersonality::GNU_CXX),
                                   FunctionType::get(builder.getInt32Ty(), /*isVarArg=*/true));
    function.setPersonalityFn(cast<Constant>(personality.getCallee()));
  }
  LandingPadInst* pad =
      builder.CreateLandingPad(StructType::get(builder.getPtrTy(), builder.getInt32Ty()), 0);
  pad->setCleanup(true);
  builder.CreateResume(pad);
  return builder.GetInsertBlock();
}

class CallRewriter {
 public:
  CallRewriter(Module& module, HostTables& tables) : tables_(tables) {
    LLVMContext& context = module.getContext();
    Type* pointer = PointerType::getUnqual(context);
    Type* int32 = Type::getInt32Ty(context);
    const auto noThrow = AttributeList().addFnAttribute(context, Attribute::NoUnwind);
    begin_ = module.getOrInsertFunction("__cudamem_call_begin", noThrow, pointer, pointer, pointer);
    end_ = module.getOrInsertFunction("__cudamem_call_end", noThrow, int32, pointer, int32);
    push_ = module.getOrInsertFunction("__cudamem_frame_push", noThrow, int32, pointer);
    pop_ =
        module.getOrInsertFunction("__cudamem_frame_pop", noThrow, Type::getVoidTy(context), int32);
  }

  void rewrite(const FunctionCalls& calls) {
    for (const TrackedCall& api : calls.apiCalls) wrap(*api.call, api.flags);
    surroundWithFrames(*calls.function, calls.framedCalls);
  }

 private:
  struct PushedInvoke {
    InvokeInst* invoke;
    Value* depth;
  };

  void wrap(CallBase& call, uint32_t flags) {
    Value* real = call.getCalledOperand();
    Constant* site = tables_.siteFor(call, real->getName(), flags);
    IRBuilder<> builder(&call);
    call.setCalledOperand(builder.CreateCall(begin_, {site, real}));

    builder.SetInsertPoint(afterReturn(call));
    builder.SetCurrentDebugLocation(call.getDebugLoc());
    CallInst* result = builder.CreateCall(end_, {site, &call});
    call.replaceUsesWithIf(result, [&](Use& use) { return use.getUser() != result; });
  }

  void surroundWithFrames(Function& function, ArrayRef<TrackedCall> calls) {
    MapVector<BasicBlock*, SmallVector<PushedInvoke, 2>> invokesByPad;
    BasicBlock* cleanup = nullptr;
    for (auto [call, flags] : calls) {
      IRBuilder<> builder(call);
      Value* depth = builder.CreateCall(push_, tables_.frameFor(*call, flags));
      // Whoever catches an exception may be in another unit, and know nothing of this frame.
      if (isa<CallInst>(call) && !call->doesNotThrow() && !function.doesNotThrow()) {
        if (cleanup == nullptr) cleanup = addCleanupPad(function);
        BasicBlock* block = call->getParent();
        changeToInvokeAndSplitBasicBlock(cast<CallInst>(call), cleanup);
        call = cast<CallBase>(block->getTerminator());
      }
      builder.SetInsertPoint(afterReturn(*call));
      builder.SetCurrentDebugLocation(call->getDebugLoc());
      builder.CreateCall(pop_, depth);
      if (auto* invoke = dyn_cast<InvokeInst>(call)) {
        invokesByPad[invoke->getUnwindDest()].push_back({invoke, depth});
      }
    }
    for (const auto& [pad, invokes] : invokesByPad) popOnUnwind(pad, invokes);
  }

  void popOnUnwind(BasicBlock* pad, ArrayRef<PushedInvoke> invokes) {
    if (!pad->isLandingPad()) return;
    if (!pad->hasNPredecessors(invokes.size())) {
      SmallVector<BasicBlock*> blocks;
      for (const PushedInvoke& pushed : invokes) blocks.push_back(pushed.invoke->getParent());
      SmallVector<BasicBlock*, 2> halves;
      SplitLandingPadPredecessors(pad, blocks, ".framed", ".other", halves);
      pad = halves.front();
    }
    IRBuilder<> builder(pad, pad->begin());
    PHINode* depth = builder.CreatePHI(builder.getInt32Ty(), invokes.size());
    for (const PushedInvoke& pushed : invokes) {
      depth->addIncoming(pushed.depth, pushed.invoke->getParent());
    }
    builder.SetInsertPoint(pad->getFirstInsertionPt());
    builder.CreateCall(pop_, depth);
  }

  HostTables& tables_;
  FunctionCallee begin_;
  FunctionCallee end_;
  FunctionCallee push_;
  FunctionCallee pop_;
};

}  // namespace

bool instrumentHostModule(Module& module, const HostOptions& options) {
  // A compile that goes through bitcode, as with -save-temps, loads the plugin twice.
  if (module.getNamedValue(kHostModuleName) != nullptr) return false;

  for (Function& function : module) {
    if (isCudaFunction(function)) replaceAddressByThunk(function);
    if (isLaunchStub(function)) returnIfUnconfigured(function);
  }
  const std::vector<FunctionCalls> plan = planHostCalls(module, options.systemFolders);
  const std::vector<DeviceSymbol> symbols = findDeviceSymbols(module);
  DeviceIr deviceIr = importDeviceIr(module, options);
  if (symbols.empty() && !deviceIr.isRelocatable) deviceIr = {};  // Nothing could run it.
  if (plan.empty() && symbols.empty() && deviceIr.bitcode == nullptr) return false;

  HostTables tables(module, symbols, deviceIr, options.systemFolders);
  CallRewriter rewriter(module, tables);
  for (const FunctionCalls& calls : plan) rewriter.rewrite(calls);
  return true;
}

}  // namespace cudamem::pass
