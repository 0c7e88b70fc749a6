#include "marks/arm_lines.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kArmsMetadata[] = "cudamem.arms";

BasicBlock* blockOf(const Use& arm) {
  const auto* phi = dyn_cast<PHINode>(arm.getUser());
  return phi != nullptr ? phi->getIncomingBlock(arm) : nullptr;
}

}  // namespace

iterator_range<Use*> armsOf(Instruction& decider) {
  return make_range(decider.op_begin() + (isa<SelectInst>(decider) ? 1 : 0), decider.op_end());
}

void ArmLines::note(Instruction& decider, const Lines& lines) {
  if (lines.empty()) {
    seen_[&decider] = {};
    strip(decider);
    return;
  }
  LLVMContext& context = decider.getContext();
  Seen seen{&decider, {}};
  SmallVector<Metadata*> operands;
  for (const auto [arm, line] : zip_equal(armsOf(decider), lines)) {
    seen.arms.push_back({arm.get(), blockOf(arm), line});
    operands.push_back(ConstantAsMetadata::get(ConstantInt::get(Type::getInt64Ty(context), line)));
  }
  decider.setMetadata(kArmsMetadata, MDNode::get(context, operands));
  seen_[&decider] = std::move(seen);
}

std::optional<uint64_t> ArmLines::lineOf(const Use& arm, ArrayRef<Arm> before) {
  const auto onlyLine = [&](WeakTrackingVH Arm::* part, const Value* wanted) {
    Lines lines;
    for (const Arm& old : before) {
      if (wanted != nullptr && old.*part == wanted) lines.push_back(old.line);
    }
    return !lines.empty() && all_equal(lines) ? std::optional(lines.front()) : std::nullopt;
  };
  const std::optional<uint64_t> line = onlyLine(&Arm::value, arm.get());
  return line ? line : onlyLine(&Arm::block, blockOf(arm));
}

ArmLines::Lines ArmLines::linesNow(Instruction& decider, ArrayRef<Arm> before) {
  SmallVector<std::optional<uint64_t>, 2> found;
  for (const Use& arm : armsOf(decider)) found.push_back(lineOf(arm, before));
  const bool isPair = found.size() == 2 && before.size() == 2;
  Lines lines;
  for (size_t i = 0; i < found.size(); ++i) {
    if (const std::optional<uint64_t> line = found[i]) {
      lines.push_back(*line);
    } else if (isPair && found[1 - i]) {
      lines.push_back(before[found[1 - i] == before[0].line ? 1 : 0].line);
    } else {
      return {};
    }
  }
  return lines;
}

void ArmLines::follow(Function& function) {
  if (seen_.empty()) return;
  const unsigned kind = function.getContext().getMDKindID(kArmsMetadata);
  for (Instruction& decider : instructions(function)) {
    if (!isa<SelectInst, PHINode>(decider) || !decider.hasMetadata(kind)) continue;
    const auto seen = seen_.find(&decider);
    const bool isCopy = seen == seen_.end() || seen->second.decider != &decider;
    note(decider, isCopy ? of(decider) : linesNow(decider, seen->second.arms));
  }
}

ArmLines::Lines ArmLines::of(Instruction& decider) {
  const MDNode* node = decider.getMetadata(kArmsMetadata);
  Lines lines;
  if (node == nullptr || node->getNumOperands() != size(armsOf(decider))) return lines;
  for (const MDOperand& line : node->operands()) {
    lines.push_back(mdconst::extract<ConstantInt>(line)->getZExtValue());
  }
  return lines;
}

void ArmLines::strip(Instruction& instruction) { instruction.setMetadata(kArmsMetadata, nullptr); }

}  // namespace cudamem::pass
