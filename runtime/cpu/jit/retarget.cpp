#include "cpu/jit/retarget.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/ReplaceConstant.h>

#include "cpu/jit/inline_ptx.h"
#include "cpu/jit/nvvm_intrinsics.h"
#include "cpu/jit/ptx_operation.h"
#include "cpu/machine/builtins.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

// Editing may split blocks, so the list is made first.
SmallVector<Instruction*, 0> instructionsOf(Function& function) {
  return SmallVector<Instruction*, 0>(make_pointer_range(instructions(function)));
}

void replace(Instruction& instruction, Value* value) {
  if (value != nullptr && !instruction.getType()->isVoidTy()) instruction.replaceAllUsesWith(value);
  instruction.eraseFromParent();
}

// Inferred attributes go too: a function that reads threadIdx no longer leaves memory alone.
void adoptAttributes(Function& function) {
  const bool isSlowPath = isSanitizersOwn(function) && !function.hasOptNone() &&
                          function.hasFnAttribute(Attribute::NoInline);
  function.setAttributes(function.getAttributes().removeFnAttributes(function.getContext()));
  function.setCallingConv(CallingConv::C);
  function.setDoesNotThrow();
  if (function.isDeclaration()) return;
  function.addFnAttr(Attribute::NullPointerIsValid);
  function.addFnAttr("probe-stack", "inline-asm");
  // Optimising these again would take longer than the rest of a small kernel.
  if (isSlowPath) {
    function.addFnAttr(Attribute::NoInline);
    function.addFnAttr(Attribute::OptimizeNone);
  }
}

// Null if the host does the same as a GPU.
Value* emitAsOnGpu(Emitter& ir, Instruction& instruction) {
  if (isa<FPToSIInst, FPToUIInst>(instruction)) {
    Value* value = instruction.getOperand(0);
    return ir.CreateIntrinsic(
        isa<FPToSIInst>(instruction) ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat,
        {instruction.getType(), value->getType()}, {value});
  }
  auto* binary = dyn_cast<BinaryOperator>(&instruction);
  if (binary == nullptr || isa<ConstantInt>(binary->getOperand(1))) return nullptr;
  if (!binary->isShift() && !binary->isIntDivRem()) return nullptr;
  return (binary->isShift() ? emitShift : emitDivision)(
      ir, binary->getOpcode(), binary->getOperand(0), binary->getOperand(1));
}

void guardWrite(Emitter& ir, Instruction& instruction) {
  if (auto* fill = dyn_cast<MemIntrinsic>(&instruction)) {
    ir.call(builtin::guard, fill->getRawDest(), fill->getLength());
  } else if (isa<StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
    const bool isStore = isa<StoreInst>(instruction);
    Value* address = instruction.getOperand(isStore ? 1 : 0);
    Type* type = instruction.getOperand(isStore ? 0 : 1)->getType();
    if (isa<AllocaInst>(address)) return;
    ir.call(builtin::guard, address,
            instruction.getDataLayout().getTypeStoreSize(type).getFixedValue());
  }
}

void adopt(Emitter& ir, Instruction& instruction, bool isGuarded) {
  // Overflow is the very bug that the checks look for, so the optimiser must not rule it out.
  instruction.dropPoisonGeneratingAnnotations();
  ir.moveTo(instruction);
  if (isGuarded) guardWrite(ir, instruction);
  if (auto* call = dyn_cast<CallInst>(&instruction); call != nullptr && !isa<IntrinsicInst>(call)) {
    call->setCallingConv(CallingConv::C);
    call->setAttributes(call->getAttributes().removeFnAttributes(call->getContext()));
    // Merging two of these would lose their lines, and copying one would part a warp.
    if (call->isInlineAsm()) call->setConvergent();
  } else if (isa<UnreachableInst>(instruction)) {
    ir.call(builtin::trap);
  } else if (Value* replacement = emitAsOnGpu(ir, instruction)) {
    replace(instruction, replacement);
  }
}

// The functions that the driver supplies to device code.
Value* emitLibraryCall(Emitter& ir, CallInst& call) {
  const StringRef name = call.getCalledFunction()->getName();
  const auto in = [&](unsigned index) { return call.getArgOperand(index); };
  if (name == "vprintf") return ir.call(builtin::print, in(0), in(1));
  if (name == "malloc") return ir.call(builtin::allocate, in(0));
  if (name == "free") return ir.call(builtin::release, in(0));
  if (name == "__assertfail") return ir.call(builtin::assertFail, in(0), in(1), in(2), in(3));
  if (name == "__cxa_pure_virtual" || name == "llvm.trap" || name == "llvm.debugtrap") {
    return ir.call(builtin::trap);
  }
  if (name.starts_with("__nvvm_get_smem_pointer")) return ir.castBits(in(0), call.getType());
  if (name.contains("cudaLaunch") || name.contains("cudaGetParameterBuffer")) {
    throw Unsupported("a launch from device code");
  }
  throw Unsupported("a call to the device function " + demangle(name));
}

void lowerCall(Emitter& ir, CallInst& call) {
  const Function* callee = call.getCalledFunction();
  const bool isNvvm = callee != nullptr && callee->getName().starts_with("llvm.nvvm.");
  const bool isLibrary = callee != nullptr && callee->isDeclaration() &&
                         (!callee->isIntrinsic() || callee->getName().ends_with("trap"));
  try {
    if (call.isInlineAsm()) {
      lowerInlinePtx(ir, call);
    } else if (isNvvm || isLibrary) {
      replace(call, isNvvm ? emitNvvmIntrinsic(ir, call) : emitLibraryCall(ir, call));
    }
  } catch (const Unsupported& reason) {
    ir.moveTo(call);
    ir.call(builtin::unsupported, ir.place(reason.what()));
    replace(call, call.getType()->isVoidTy() ? nullptr : Constant::getNullValue(call.getType()));
  }
}

// A thread runs until it waits, so one that may be spinning has to let the others run. Code that
// counts on a warp's lockstep marks its accesses volatile, and gets lockstep by yielding at each.
void letOthersRun(Emitter& ir, Instruction& instruction) {
  if (!instruction.isVolatile() && !instruction.isAtomic()) return;
  const Value* address = getLoadStorePointerOperand(&instruction);
  if (address != nullptr && instruction.isVolatile()) {
    if (!isa<AllocaInst>(getUnderlyingObject(address))) ir.callScheduler(builtin::yield);
  } else if (!instruction.use_empty()) {
    ir.callScheduler(builtin::poll);
  }
}

}  // namespace

void adoptForHost(Emitter& ir, Module& module, Guards guards) {
  for (Function& function : module) {
    if (function.isIntrinsic()) continue;
    const bool isGuarded = !isSanitizersOwn(function) &&
                           (guards == Guards::AllFunctions ||
                            function.hasFnAttribute(Attribute::DisableSanitizerInstrumentation));
    adoptAttributes(function);
    for (Instruction* instruction : instructionsOf(function)) adopt(ir, *instruction, isGuarded);
  }
}

void lowerDeviceCalls(Emitter& ir, Module& module) {
  for (Function* function : to_vector(make_pointer_range(module))) {
    for (Instruction* instruction : instructionsOf(*function)) {
      ir.moveTo(*instruction);
      if (auto* call = dyn_cast<CallInst>(instruction)) {
        lowerCall(ir, *call);
      } else if (!isSanitizersOwn(*function)) {
        letOthersRun(ir, *instruction);
      }
    }
  }
}

void placeSharedVariable(Emitter& ir, GlobalVariable& variable, uint64_t offsetBytes) {
  convertUsersOfConstantsToInstructions({&variable});
  DenseMap<Function*, Value*> addresses;
  for (Use& use : make_early_inc_range(variable.uses())) {
    Function* function = cast<Instruction>(use.getUser())->getFunction();
    Value*& address = addresses[function];
    if (address == nullptr) {
      ir.moveTo(*function->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
      Value* window = ir.readRegister(offsetof(Registers, sharedBase), variable.getType());
      address = ir.CreatePtrAdd(window, ir.getInt64(offsetBytes));
    }
    use.set(address);
  }
  variable.eraseFromParent();
}

}  // namespace cudamem::cpu
