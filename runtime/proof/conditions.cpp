// How the evaluator turns one-bit nodes into linear constraints.
#include "proof/evaluator.h"

namespace cudamem::proof {

std::optional<uint32_t> Evaluator::negatedOperand(const Node& node) const {
  if (node.op != Op::Xor) return std::nullopt;
  const Node& second = at(node.operands[1]);
  if (second.op != Op::Constant || (second.immediate & 1) == 0) return std::nullopt;
  return node.operands[0];
}

// The second half of a conjunction is evaluated in the light of the first.
bool Evaluator::assume(uint32_t node, bool truth) {
  const Descent descent(*this);
  if (descent.isRefused()) return true;
  const Node& test = at(node);
  if (const std::optional<uint32_t> operand = negatedOperand(test)) return assume(*operand, !truth);
  if (test.op == (truth ? Op::And : Op::Or)) {
    return assume(test.operands[0], truth) && assume(test.operands[1], truth);
  }
  return facts_.assume(condition(node, truth));
}

// Something that holds whenever the node has that truth.
Condition Evaluator::condition(uint32_t id, bool truth) {
  const Descent descent(*this);
  if (descent.isRefused()) return always();
  const Node& node = at(id);
  const auto [first, second, third] = node.operands;
  if (const std::optional<uint32_t> operand = negatedOperand(node)) {
    return condition(*operand, !truth);
  }
  const auto split = [&](uint32_t ifSet, bool truthIfSet, uint32_t ifClear) {
    const Condition set = condition(first, true);
    const Condition clear = condition(first, false);
    const Condition viaSet = set.empty() ? set : both(set, condition(ifSet, truthIfSet));
    return either(viaSet, clear.empty() ? clear : both(clear, condition(ifClear, truth)));
  };
  const auto connect = [&] {
    const Condition a = condition(first, truth);
    if ((node.op == Op::And) == truth) return a.empty() ? a : both(a, condition(second, truth));
    return either(a, condition(second, truth));
  };
  const auto lessUnsigned = [&] {
    // With samesign, either comparison may end up being made.
    const Condition asWritten = ordering(node, Sign::Unsigned, truth);
    const bool isSafe = (node.promises & kOperandsAgree) == 0 ||
                        (facts_.provesAtLeast(exactValue(first, Sign::Signed), 0) &&
                         facts_.provesAtLeast(exactValue(second, Sign::Signed), 0));
    return isSafe ? asWritten : either(asWritten, ordering(node, Sign::Signed, truth));
  };
  switch (node.op) {
    case Op::And:
    case Op::Or:
      return facts_.simplified(connect());
    case Op::Xor:
      return facts_.simplified(split(second, !truth, second));
    case Op::Select:
      return facts_.simplified(split(second, truth, third));
    case Op::Equal:
      return facts_.simplified(equality(node, truth));
    case Op::SLess:
      return facts_.simplified(ordering(node, Sign::Signed, truth));
    case Op::ULess:
      return facts_.simplified(lessUnsigned());
    default: {
      const Form bit = exactValue(id, Sign::Unsigned);
      return facts_.simplified(truth ? atLeast(bit, 1) : atLeast(0, bit));
    }
  }
}

Condition Evaluator::equality(const Node& node, bool truth) {
  const uint32_t first = node.operands[0];
  const uint32_t second = node.operands[1];
  Form difference = value(first);
  difference = difference - value(second);
  const Wide largest = maskOf(at(first).width);
  if (!facts_.provesWithin(difference, {.low = -largest, .high = largest})) {
    difference = exactValue(first, Sign::Signed);
    difference = difference - exactValue(second, Sign::Signed);
  }
  if (truth) return equal(difference, 0);
  return {{difference - 1}, {-1 - difference}};
}

Condition Evaluator::ordering(const Node& node, Sign sign, bool truth) {
  const uint32_t first = node.operands[0];
  const uint32_t second = node.operands[1];
  const Form b = exactValue(second, sign);
  const Wide largestSigned = limitsOf(at(first).width, Sign::Signed).high;
  // One unsigned comparison often tests both ends of a signed range.
  if (sign == Sign::Unsigned && facts_.provesAtLeast(-b, -largestSigned) &&
      facts_.quickRange(value(first)).high <= largestSigned) {
    const Form a = exactValue(first, Sign::Signed);
    if (truth) return {{a, b - a - 1}};
    if (facts_.provesAtLeast(a, 0)) return atLeast(a, b);
    return {{a - b}, {-1 - a}};
  }
  const Form a = exactValue(first, sign);
  return truth ? atLeast(b, a + 1) : atLeast(a, b);
}

}  // namespace cudamem::proof
