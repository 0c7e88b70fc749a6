#include "ir/pointer_marks.h"

#include <array>

using namespace llvm;

namespace cudamem::pass {
namespace {

StringRef nameOf(PointerMark mark) {
  constexpr std::array kNames{"__cudamem_opaque", "__cudamem_pinned", "__cudamem_expired",
                              "__cudamem_watched"};
  return kNames.at(static_cast<size_t>(mark));
}

}  // namespace

CallInst* emitMark(IRBuilderBase& builder, PointerMark mark, ArrayRef<Value*> operands) {
  const auto types = to_vector(map_range(operands, std::mem_fn(&Value::getType)));
  FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      nameOf(mark), FunctionType::get(types[0], types, false));
  auto* function = cast<Function>(callee.getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  return builder.CreateCall(callee, operands);
}

bool isMark(const Value& value, PointerMark mark) {
  const auto* call = dyn_cast<CallInst>(&value);
  return call != nullptr && call->getCalledOperand()->getName() == nameOf(mark);
}

void removeMark(CallInst& call) {
  call.replaceAllUsesWith(call.getArgOperand(0));
  call.eraseFromParent();
}

void removeMarks(Module& module, PointerMark mark) {
  Function* function = module.getFunction(nameOf(mark));
  if (function == nullptr) return;
  for (User* user : make_early_inc_range(function->users())) removeMark(*cast<CallInst>(user));
  function->eraseFromParent();
}

}  // namespace cudamem::pass
