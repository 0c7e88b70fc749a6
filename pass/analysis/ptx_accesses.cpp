#include "analysis/ptx_accesses.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/InlineAsm.h>

#include "abi/checks.h"
#include "analysis/ptx_instructions.h"
#include "ptx/inline_ptx.h"
#include "ptx/instructions.h"
#include "ptx/operands.h"
#include "ptx/syntax.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

const ptx::InlinePtx& textOf(const CallBase& call) {
  static thread_local StringMap<ptx::InlinePtx> known;
  const StringRef text = cast<InlineAsm>(call.getCalledOperand())->getAsmString();
  auto [entry, isNew] = known.try_emplace(text);
  if (isNew) entry->second = ptx::summariseTemplate(text);
  return entry->second;
}

// Maps the operands of one statement to the values that the template is given.
class InlineOperands final : public PtxOperands {
 public:
  InlineOperands(CallBase& call, ArrayRef<ptx::Statement> earlier, const ptx::Statement& statement)
      : call_(call), earlier_(earlier), statement_(statement) {}

  [[nodiscard]] size_t size() const override { return statement_.operands.size(); }

  [[nodiscard]] Value* value(size_t index) const override {
    return index < size() ? valueOf(statement_.operands[index]) : nullptr;
  }

  [[nodiscard]] std::optional<PtxAddress> address(size_t index) const override {
    const std::optional<ptx::Sum> sum =
        index < size() ? ptx::addressIn(statement_.operands[index]) : std::nullopt;
    if (!sum) return std::nullopt;
    const auto* offset =
        dyn_cast_or_null<ConstantInt>(valueOf(sum->offset.empty() ? "0" : sum->offset));
    std::optional<PtxAddress> result = addressIn(sum->base);
    if (!result || offset == nullptr) return std::nullopt;
    result->offsetBytes = offset->getSExtValue();
    return result;
  }

  [[nodiscard]] std::optional<HandleAccess> handleAndCoordinates() const override {
    const auto* operand = find_if(statement_.operands, [](StringRef each) {
      return each.starts_with("[") && each.contains(',');
    });
    if (operand == statement_.operands.end()) return std::nullopt;
    const auto parts = ptx::splitList(StringRef(*operand).drop_front().drop_back());
    HandleAccess access{.handle = valueOf(parts.front())};
    if (access.handle == nullptr ||
        !(access.handle->getType()->isPointerTy() || access.handle->getType()->isIntegerTy(64))) {
      return std::nullopt;
    }
    const SmallVector<StringRef, 4> names = ptx::elementsOf(parts.back());
    for (const StringRef name : names) access.coordinates.push_back(valueOf(name));
    if (any_of(access.coordinates,
               [](Value* each) { return each == nullptr || !each->getType()->isIntegerTy(); }))
      access.coordinates.clear();
    if (canBeReplaced(names.front())) access.firstCoordinateArgument = argumentOf(names.front());
    return access;
  }

  // The comparison that decides whether the statement runs. Null sides if we cannot tell.
  [[nodiscard]] Access::Condition condition() const {
    const ptx::Statement* setter = lastWriteOf(statement_.predicate);
    if (setter == nullptr) {
      Value* flag = valueOf(statement_.predicate);
      return {statement_.isNegated ? CmpInst::ICMP_EQ : CmpInst::ICMP_NE, flag,
              flag != nullptr ? Constant::getNullValue(flag->getType()) : nullptr};
    }
    if (setter->opcode.size() != 3 || setter->opcode[0] != "setp" || !setter->predicate.empty() ||
        setter->operands.size() != 3 || setter->opcode[2].starts_with("f")) {
      return {};
    }
    const std::optional<CmpInst::Predicate> predicate = comparisonOf(*setter);
    Value* left = valueOf(setter->operands[1]);
    Value* right = valueOf(setter->operands[2]);
    if (!predicate || left == nullptr || right == nullptr || !left->getType()->isIntegerTy()) {
      return {};
    }
    if (const auto* literal = dyn_cast<ConstantInt>(right)) {
      right = ConstantInt::get(
          left->getType(), literal->getValue().sextOrTrunc(left->getType()->getIntegerBitWidth()));
    }
    if (left->getType() != right->getType()) return {};
    // In `setp p|q`, q is the opposite of p.
    const bool isSecond = StringRef(setter->operands[0]).split('|').second == statement_.predicate;
    return {
        statement_.isNegated != isSecond ? CmpInst::getInversePredicate(*predicate) : *predicate,
        left, right};
  }

 private:
  [[nodiscard]] const ptx::Statement* lastWriteOf(StringRef name) const {
    const auto writes = [&](const ptx::Statement& statement) {
      if (statement.operands.empty() || statement.operands[0].starts_with("[")) return false;
      return is_contained(ptx::elementsOf(statement.operands[0]), name);
    };
    const auto found = find_if(reverse(earlier_), writes);
    return found == earlier_.rend() ? nullptr : &*found;
  }

  // Whether this operand is a register that the template names once.
  [[nodiscard]] bool canBeReplaced(StringRef name) const {
    const std::optional<unsigned> number = ptx::templateOperand(name);
    const auto constraints = cast<InlineAsm>(call_.getCalledOperand())->ParseConstraints();
    if (!number || *number >= constraints.size() || constraints[*number].Codes.front() != "r")
      return false;
    size_t uses = 0;
    for (const ptx::Statement& statement : textOf(call_).instructions) {
      for (const StringRef operand : statement.operands) {
        ptx::replaceNames(operand, [&](StringRef each) {
          uses += each == name ? 1 : 0;
          return std::string();
        });
      }
    }
    return uses == 1;
  }

  // The call's argument that template operand `name` starts out as.
  [[nodiscard]] std::optional<unsigned> argumentOf(StringRef name) const {
    const std::optional<unsigned> number = ptx::templateOperand(name);
    if (!number || lastWriteOf(name) != nullptr) return std::nullopt;
    const auto constraints = cast<InlineAsm>(call_.getCalledOperand())->ParseConstraints();
    if (*number >= constraints.size()) return std::nullopt;
    const int input = constraints[*number].Type == InlineAsm::isOutput
                          ? constraints[*number].MatchingInput
                          : static_cast<int>(*number);
    if (input < 0 || !constraints[input].hasArg()) return std::nullopt;
    return std::count_if(constraints.begin(), constraints.begin() + input,
                         [](const InlineAsm::ConstraintInfo& info) { return info.hasArg(); });
  }

  [[nodiscard]] Value* valueOf(StringRef name) const {
    if (const std::optional<int64_t> literal = ptx::integerLiteral(name)) {
      return ConstantInt::getSigned(Type::getInt64Ty(call_.getContext()), *literal);
    }
    const std::optional<unsigned> argument = argumentOf(name);
    return argument ? call_.getArgOperand(*argument) : nullptr;
  }

  // Looks through the cvta by which a template turns its pointer into an address in one space.
  [[nodiscard]] std::optional<PtxAddress> addressIn(StringRef name) const {
    if (const std::optional<unsigned> argument = argumentOf(name)) return PtxAddress{*argument};
    const ptx::Statement* conversion = lastWriteOf(name);
    if (conversion == nullptr || conversion->operands.size() != 2 ||
        !conversion->predicate.empty() ||
        !is_contained({"cvta", "cvt", "mov"}, conversion->opcode[0]) ||
        (conversion->opcode[0] == "cvta" && !conversion->has("to"))) {
      return std::nullopt;
    }
    std::optional<PtxAddress> source =
        InlineOperands(call_, earlier_.take_front(conversion - earlier_.data()), *conversion)
            .addressIn(conversion->operands[1]);
    if (source) source->isGeneric |= conversion->opcode[0] == "cvta";
    return source;
  }

  CallBase& call_;
  ArrayRef<ptx::Statement> earlier_;
  const ptx::Statement& statement_;
};

// An intrinsic's arguments, in the order of the instruction's operands.
class IntrinsicOperands final : public PtxOperands {
 public:
  IntrinsicOperands(CallBase& call, SmallVector<int> arguments)
      : call_(call), arguments_(std::move(arguments)) {}

  [[nodiscard]] size_t size() const override { return arguments_.size(); }
  [[nodiscard]] Value* value(size_t index) const override {
    return index < size() && arguments_[index] >= 0 ? call_.getArgOperand(arguments_[index])
                                                    : nullptr;
  }
  [[nodiscard]] std::optional<PtxAddress> address(size_t index) const override {
    if (value(index) == nullptr || !value(index)->getType()->isPointerTy()) return std::nullopt;
    return PtxAddress{static_cast<unsigned>(arguments_[index])};
  }

 private:
  CallBase& call_;
  SmallVector<int> arguments_;
};

bool mentionsMemory(const ptx::Statement& statement) {
  return any_of(statement.operands, [](StringRef operand) { return operand.starts_with("["); });
}

// Instructions that may go on as they are, or be left out with the access beside them.
bool isPrivateToThread(const ptx::Statement& statement) {
  const std::optional<ptx::InstructionInfo> info = ptx::describe(statement);
  return info && info->effect < ptx::Effect::Meets;
}

}  // namespace

void addInlinePtxAccesses(CallBase& call, Accesses& result) {
  const ptx::InlinePtx& text = textOf(call);
  const ArrayRef<ptx::Statement> statements = text.instructions;
  const bool jumps = inlinePtxHasBranches(call);
  for (const auto& [index, statement] : enumerate(statements)) {
    if (!mentionsMemory(statement) && !statement.has("mma_async")) continue;
    const InlineOperands operands(call, statements.take_front(index), statement);
    Accesses own;
    addPtxInstructionAccesses(call, statement, operands, own);
    if (!statement.predicate.empty()) {
      const Access::Condition condition = operands.condition();
      for (Access& access : own.list) access.condition = condition;
      if (own.byHandle) own.byHandle->condition = condition;
      if (condition.left == nullptr && (!own.list.empty() || own.byHandle)) {
        own = {.uncheckedReason = "its predicate is computed in the inline PTX"};
      }
    }
    // A wait that spins on a barrier object reaches it at least once.
    if (jumps && statement.opcode[0] != "mbarrier" && !own.list.empty()) {
      own = {.uncheckedReason = "the inline PTX has branches"};
    }
    if (own.byHandle && (jumps || count_if(statements, mentionsMemory) != 1 ||
                         !all_of(statements, isPrivateToThread))) {
      own = {.uncheckedReason = "the inline PTX does more than this"};
    }
    append_range(result.list, own.list);
    if (!jumps) append_range(result.matrices, own.matrices);
    if (own.byHandle) result.byHandle = own.byHandle;
    if (!own.uncheckedReason.empty()) result.uncheckedReason = own.uncheckedReason;
  }
  const bool isCollective = any_of(result.list, [](const Access& a) { return a.isCollective; });
  if (!result.list.empty() && !jumps && !isCollective && !all_of(statements, isPrivateToThread)) {
    result = {.uncheckedReason = "the inline PTX also synchronises threads"};
  }
}

void addIntrinsicAccesses(CallBase& call, Accesses& result) {
  StringRef name = Intrinsic::getBaseName(call.getIntrinsicID());
  if (!name.consume_front("llvm.nvvm.") ||
      none_of(call.args(),
              [](const Use& argument) { return argument->getType()->isPointerTy(); }) ||
      call.doesNotAccessMemory()) {
    return;
  }
  ptx::Statement statement;
  for (const StringRef part : split(name, '.')) statement.opcode.emplace_back(part);
  const int last = static_cast<int>(call.arg_size()) - 1;
  constexpr int kResult = -1;
  SmallVector<int> order{0};

  if (is_contained({"atomic", "ldu"}, statement.opcode[0])) {
    statement.opcode = {statement.opcode[0] == "ldu" ? "ldu" : "atom", statement.opcode[1],
                        "b" + utostr(call.getDataLayout().getTypeStoreSizeInBits(call.getType()))};
    order = {kResult, 0};
  } else if (name.starts_with("cp.async.bulk.global.to") ||
             name == "cp.async.bulk.shared.cta.to.cluster") {
    order = {0, 2, 3, 1};
  } else if (name == "cp.async.bulk.shared.cta.to.global") {
    order = {0, 1, 2};
  } else if (name.starts_with("cp.async.c")) {
    order = {0, 1, kResult};  // The copy's size is in the name.
    if (statement.has("s")) order.push_back(2);
  } else if (name.starts_with("wmma")) {
    order = statement.has("load") ? SmallVector<int>{kResult, 0} : SmallVector<int>{0, kResult};
    if (statement.has("stride")) order.push_back(last);
  } else if (name.starts_with("ldmatrix")) {
    order = {kResult, 0};
  }
  addPtxInstructionAccesses(call, statement, IntrinsicOperands(call, std::move(order)), result);
}

bool inlinePtxMustStayConverged(const CallBase& call) {
  const ptx::InlinePtx& text = textOf(call);
  return text.leaksNames || !all_of(text.instructions, isPrivateToThread);
}

bool inlinePtxHasBranches(const CallBase& call) {
  return any_of(textOf(call).instructions, [](const ptx::Statement& statement) {
    return statement.opcode[0] == "bra" || statement.opcode[0] == "brx";
  });
}

bool inlinePtxSays(const CallBase& call, StringRef qualifier) {
  return call.isInlineAsm() &&
         any_of(textOf(call).instructions,
                [&](const ptx::Statement& statement) { return statement.has(qualifier); });
}

bool inlinePtxLeavesState(const CallBase& call) {
  return textOf(call).leaksNames || inlinePtxSays(call, "cc");
}

bool convertsAddressOnly(const CallBase& call) {
  if (!call.isInlineAsm() || call.arg_size() != 1) return false;
  const ArrayRef<ptx::Statement> statements = textOf(call).instructions;
  return !statements.empty() && statements[0].opcode[0] == "cvta" && statements[0].has("to") &&
         all_of(statements.drop_front(),
                [](const ptx::Statement& statement) { return statement.opcode[0] == "cvt"; });
}

Value* inlinePtxSource(const CallBase& call) {
  return InlineOperands(const_cast<CallBase&>(call), {}, textOf(call).instructions[0]).value(1);
}

bool isInlinePtxOnly(const CallBase& call, StringRef opcode) {
  if (!call.isInlineAsm()) return false;
  const ArrayRef<ptx::Statement> statements = textOf(call).instructions;
  return statements.size() == 1 && statements[0].predicate.empty() &&
         statements[0].opcode[0] == opcode;
}

}  // namespace cudamem::pass
