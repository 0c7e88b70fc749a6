#include "lift/contractions.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "lift/carried.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// Such as "mul.ftz.f32", if the value is that carried instruction, with no guard and no rounding
// mode.
StringRef mnemonicOf(const Value* value, StringRef opcode) {
  const auto* call = dyn_cast<CallInst>(value);
  if (call == nullptr || !call->isInlineAsm()) return "";
  const auto [mnemonic, operands] =
      cast<InlineAsm>(call->getCalledOperand())->getAsmString().split(' ');
  StringRef rest = mnemonic;
  if (!rest.consume_front(opcode) || operands != (opcode == "neg" ? "$0,$1;" : "$0,$1,$2;"))
    return "";
  rest.consume_front(".ftz");
  if (opcode != "mul") rest.consume_front(".sat");
  return is_contained({".f32", ".f64", ".f16", ".f16x2", ".bf16", ".bf16x2", ".f32x2"}, rest)
             ? mnemonic
             : "";
}

bool isSum(const Value* value) {
  return !mnemonicOf(value, "add").empty() || !mnemonicOf(value, "sub").empty();
}

Value* withoutNegation(Value* value) {
  return mnemonicOf(value, "neg").empty() ? value : cast<CallInst>(value)->getArgOperand(0);
}

bool isOnlySummed(const Instruction& product, bool mayNegate = true) {
  return all_of(product.users(), [&](const User* user) {
    const auto& instruction = *cast<Instruction>(user);
    return instruction.getParent() == product.getParent() &&
           (isSum(user) ||
            (mayNegate && !mnemonicOf(user, "neg").empty() && isOnlySummed(instruction, false)));
  });
}

void fuse(CallInst& sum, unsigned side) {
  Value* term = sum.getArgOperand(side);
  auto* product = cast<CallInst>(withoutNegation(term));
  const StringRef sumMnemonic =
      cast<InlineAsm>(sum.getCalledOperand())->getAsmString().split(' ').first;
  const std::string text =
      ("{.reg .b" + Twine(sum.getType()->getIntegerBitWidth()) + " product;" +
       mnemonicOf(product, "mul") + " product,$1,$2;" +
       (term != product ? mnemonicOf(term, "neg").str() + " product,product;" : "") + sumMnemonic +
       (side == 0 ? " $0,product,$3;}" : " $0,$3,product;}"))
          .str();
  const std::string held = constraintFor(sum.getType());
  IRBuilder<> builder(&sum);
  sum.replaceAllUsesWith(emitAssembly(
      builder, sum.getType(), text, "=" + join(SmallVector<std::string, 4>(4, held), ","),
      {product->getArgOperand(0), product->getArgOperand(1), sum.getArgOperand(1 - side)},
      ptx::Effect::None));
  sum.eraseFromParent();
}

}  // namespace

void keepContractionsTogether(Function& function) {
  // Decided before anything changes, as ptxas sees it.
  SmallVector<std::pair<CallInst*, unsigned>> fusions;
  for (Instruction& instruction : instructions(function)) {
    if (!isSum(&instruction)) continue;
    auto* sum = cast<CallInst>(&instruction);
    for (const unsigned side : {0, 1}) {
      const Value* product = withoutNegation(sum->getArgOperand(side));
      if (mnemonicOf(product, "mul").empty() || !isOnlySummed(*cast<Instruction>(product)))
        continue;
      fusions.emplace_back(sum, side);
      break;
    }
  }
  SmallVector<WeakTrackingVH> unused;
  for (const auto& [sum, side] : fusions) {
    unused.emplace_back(sum->getArgOperand(side));
    fuse(*sum, side);
  }
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
}

void forbidContractions(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    if (mnemonicOf(&instruction, "mul").empty()) continue;
    auto& call = cast<CallInst>(instruction);
    const auto& old = *cast<InlineAsm>(call.getCalledOperand());
    const std::string text = ("mul.rn" + old.getAsmString().drop_front(strlen("mul"))).str();
    call.setCalledOperand(
        InlineAsm::get(old.getFunctionType(), text, old.getConstraintString(), false));
  }
}

}  // namespace cudamem::pass
