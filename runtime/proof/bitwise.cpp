// The evaluator's and, or and xor.
#include <bit>

#include "proof/evaluator.h"

namespace cudamem::proof {
namespace {

// As deep as the optimiser looks when it turns an addition into an or.
constexpr unsigned kMaxBitsDepth = 6;

Wide lowestBit(uint64_t bits) { return bits & (0 - bits); }

}  // namespace

Form Evaluator::bitwise(const Node& node) {
  const uint32_t first = node.operands[0];
  const uint32_t second = node.operands[1];
  const Form a = value(first);
  const Form b = value(second);
  const uint64_t firstBits = possibleBits(first, 0);
  const uint64_t secondBits = possibleBits(second, 0);
  if ((firstBits & secondBits) == 0) return node.op == Op::And ? Form(0) : a + b;
  if (const std::optional<Wide> constant = constantValue(second)) {
    return bitwiseWithConstant(node, a, static_cast<uint64_t>(*constant));
  }
  if (const std::optional<Wide> constant = constantValue(first)) {
    return bitwiseWithConstant(node, b, static_cast<uint64_t>(*constant));
  }
  return bitwiseOfUnknowns(node, firstBits, secondBits);
}

Form Evaluator::bitwiseWithConstant(const Node& node, const Form& form, uint64_t constant) {
  const Form common = arithmetic_.masked(facts_.resolved(form), constant, node.width);
  if (node.op == Op::And) return common;
  const Form sum = form + signExtend(constant, node.width);
  if (node.op == Op::Xor) return sum - (common * 2);
  if ((node.promises & kOperandsAgree) == 0) return sum - common;
  const Form overlap = arithmetic_.exact(common, node.width, Sign::Unsigned);
  if (facts_.provesAtLeast(-overlap, 0)) return sum;
  const Form intended = arithmetic_.exact(sum, node.width, Sign::Signed);
  const Form outcome = arithmetic_.any(limitsOf(node.width, Sign::Signed));
  facts_.define(either(equal(outcome, intended), atLeast(overlap, 1)));
  return outcome;
}

Form Evaluator::bitwiseOfUnknowns(const Node& node, uint64_t firstBits, uint64_t secondBits) {
  const Form a = exactValue(node.operands[0], Sign::Unsigned);
  const Form b = exactValue(node.operands[1], Sign::Unsigned);
  const uint64_t shared = firstBits & secondBits;
  if (node.op == Op::And) {
    const Form result = arithmetic_.any({.low = 0, .high = shared}, lowestBit(shared));
    facts_.define({{a - result, b - result}});
    return result;
  }
  // A disjoint or may be computed as a sum.
  if ((node.promises & kOperandsAgree) != 0) return arithmetic_.atMost(a + b);

  // Above the shared bits the operands just add up, as in a swizzled index.
  const Wide block = powerOfTwo(std::bit_width(shared));
  const uint64_t lowBits = (firstBits | secondBits) & static_cast<uint64_t>(block - 1);
  const Form high = arithmetic_.floorQuotient(a, block) + arithmetic_.floorQuotient(b, block);
  return (high * block) + arithmetic_.any({.low = 0, .high = lowBits}, lowestBit(lowBits));
}

// A form cannot say that bits in the middle are clear, but the operations behind it can.
uint64_t Evaluator::possibleBits(uint32_t id, unsigned depth) {
  const Node& node = at(id);
  const Form form = facts_.resolved(value(id));
  const uint64_t bits = Arithmetic::possibleBits(form, facts_.quickRange(form), node.width);
  if (form.isConstant() || depth == kMaxBitsDepth) return bits;

  const auto bitsOf = [&](unsigned operand) {
    return possibleBits(node.operands[operand], depth + 1);
  };
  switch (node.op) {
    case Op::And:
      return bits & bitsOf(0) & bitsOf(1);
    case Op::Xor:
      return bits & (bitsOf(0) | bitsOf(1));
    case Op::Add:
    case Op::Or: {
      const uint64_t a = bitsOf(0);
      const uint64_t b = bitsOf(1);
      if ((a & b) == 0 || (node.op == Op::Or && node.promises == 0)) return bits & (a | b);
      break;
    }
    case Op::Shl:
    case Op::LShr: {
      const Wide shift = constantValue(node.operands[1]).value_or(-1);
      if (shift < 0 || shift >= node.width) break;
      return bits & (node.op == Op::Shl ? bitsOf(0) << shift : bitsOf(0) >> shift);
    }
    case Op::ZExt: {
      const uint64_t source = bitsOf(0);
      const bool mayBeNegative = (source >> (at(node.operands[0]).width - 1)) != 0;
      if (node.promises == 0 || !mayBeNegative) return bits & source;
      break;
    }
    case Op::Trunc:
      return bits & bitsOf(0);
    case Op::Select:
      return bits & (bitsOf(1) | bitsOf(2));
    default:
      break;
  }
  return bits & Arithmetic::possibleBits(form, facts_.range(form), node.width);
}

}  // namespace cudamem::proof
