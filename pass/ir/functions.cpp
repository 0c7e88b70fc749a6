#include "ir/functions.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "ir/narrowing.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

bool onlyReads(const Use& use) {
  if (isa<LoadInst, ICmpInst>(use.getUser())) return true;
  const auto* call = dyn_cast<CallBase>(use.getUser());
  if (call == nullptr || !call->isArgOperand(&use)) return false;
  const unsigned position = call->getArgOperandNo(&use);
  return call->isByValArgument(position) ||
         (call->onlyReadsMemory(position) && call->doesNotCapture(position));
}

}  // namespace

bool isKernel(const Function& function) {
  return function.getCallingConv() == CallingConv::PTX_Kernel;
}

bool isConstantParameter(const Argument& parameter) {
  if (!parameter.hasByValAttr()) return false;
  if (parameter.getAttributes().hasAttribute(kGridConstant)) return true;
  return !anyUseOfAddress(parameter,
                          IsaPred<GetElementPtrInst, AddrSpaceCastInst, PHINode, SelectInst>,
                          [](const Use& use) { return !onlyReads(use); });
}

bool anyUseOfAddress(const Value& start, function_ref<bool(const User*)> isStep,
                     function_ref<bool(const Use&)> matches) {
  SmallSetVector<const Value*, 16> addresses;
  addresses.insert(&start);
  for (size_t next = 0; next < addresses.size(); ++next) {
    for (const Use& use : addresses[next]->uses()) {
      if (isStep(use.getUser()) || narrowingOf(*use.getUser())) {
        addresses.insert(use.getUser());
      } else if (matches(use)) {
        return true;
      }
    }
  }
  return false;
}

bool isExempt(const Function& function) {
  return function.hasFnAttribute(Attribute::DisableSanitizerInstrumentation);
}

uint32_t launchBoundOf(const Function& kernel) {
  const char* attribute = kernel.hasFnAttribute("nvvm.reqntid") ? "nvvm.reqntid" : "nvvm.maxntid";
  const StringRef extents = kernel.getFnAttribute(attribute).getValueAsString();
  if (extents.empty()) return 0;
  uint32_t threads = 1;
  for (const StringRef extent : split(extents, ',')) {
    if (uint32_t value = 0; !extent.getAsInteger(10, value)) threads *= value;
  }
  return threads;
}

SetVector<Function*> reachedFrom(Function& root, function_ref<bool(const Function&)> follows) {
  SetVector<Function*> reached;
  reached.insert(&root);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (Instruction& instruction : instructions(*reached[next])) {
      const auto* call = dyn_cast<CallInst>(&instruction);
      Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
      if (callee != nullptr && !callee->isDeclaration() && (!follows || follows(*callee)))
        reached.insert(callee);
    }
  }
  return reached;
}

}  // namespace cudamem::pass
