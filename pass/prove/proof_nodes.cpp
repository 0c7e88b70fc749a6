#include "prove/proof_nodes.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace cudamem::pass {

using proof::Node;
using proof::Op;

namespace {

constexpr unsigned kMaxChoiceDepth = 6;
constexpr unsigned kMaxSplitDepth = 4;

bool isOffsetArithmetic(const Node& node) {
  return node.width == 64 &&
         (node.op == Op::Add || node.op == Op::Mul || node.op == Op::ZExt || node.op == Op::SExt);
}

}  // namespace

uint32_t ProofNodes::intern(const Node& node) {
  const uint32_t kind = static_cast<uint32_t>(node.op) << 16 | node.width << 8 | node.promises;
  const auto [entry, isNew] = known_.try_emplace(
      {kind, node.operands[0], node.operands[1], node.operands[2], node.immediate},
      program_.nodes.size());
  if (isNew) program_.nodes.push_back(node);
  return entry->second;
}

std::optional<int64_t> ProofNodes::constantOf(uint32_t id) const {
  const Node& node = program_.nodes[id];
  return node.op == Op::Constant ? std::optional(node.immediate) : std::nullopt;
}

uint32_t ProofNodes::constant(unsigned width, int64_t value) {
  return intern({.op = Op::Constant,
                 .width = static_cast<uint8_t>(width),
                 .immediate = llvm::SignExtend64(value, width)});
}

uint32_t ProofNodes::input(unsigned width, const proof::Input& source) {
  std::vector<proof::Input>& inputs = program_.inputs;
  const int64_t position = std::ranges::find(inputs, source) - inputs.begin();
  if (position == std::ssize(inputs)) inputs.push_back(source);
  return intern({.op = Op::Input, .width = static_cast<uint8_t>(width), .immediate = position});
}

uint32_t ProofNodes::shape(unsigned which) {
  return intern({.op = Op::Shape, .width = 32, .immediate = which});
}

uint32_t ProofNodes::index(uint32_t limit, int64_t name) {
  return intern(
      {.op = Op::Index, .width = (*this)[limit].width, .operands = {limit}, .immediate = name});
}

uint32_t ProofNodes::fresh(Op op, unsigned width, uint32_t loop) {
  program_.nodes.push_back({.op = op, .width = static_cast<uint8_t>(width), .immediate = loop});
  return program_.nodes.size() - 1;
}

// The optimiser folds x >= 0 && y >= 0 into (x | y) > -1, and so on. This undoes that.
std::optional<uint32_t> ProofNodes::splitComparison(Op op, uint32_t a, uint32_t b) {
  if (op == Op::SLess && constantOf(a) == -1 && (*this)[b].op == Op::Or) {
    return negation(binary(op, b, constant((*this)[b].width, 0)));
  }
  const Node merged = (*this)[a];
  const std::optional<int64_t> limit = constantOf(b);
  if (merged.op != Op::Or || merged.promises != 0 || !limit) return std::nullopt;
  const bool needsBoth = (op == Op::Equal && *limit == 0) ||
                         (op == Op::ULess && *limit > 0 && llvm::isPowerOf2_64(*limit));
  if (!needsBoth && (op != Op::SLess || *limit != 0)) return std::nullopt;
  // A long chain of ors is no folded comparison, and would take a deep recursion.
  if (splitDepth_ == kMaxSplitDepth) return std::nullopt;
  ++splitDepth_;
  const uint32_t first = binary(op, merged.operands[0], b);
  const uint32_t second = binary(op, merged.operands[1], b);
  --splitDepth_;
  return binary(needsBoth ? Op::And : Op::Or, first, second);
}

uint32_t ProofNodes::binary(Op op, uint32_t a, uint32_t b, uint8_t promises) {
  const uint8_t width = (*this)[a].width;
  if (width == 1 && (op == Op::And || op == Op::Or)) {
    if (constantOf(a)) std::swap(a, b);
    if (constantOf(b)) return isTrue(b) == (op == Op::And) ? a : b;
  }
  if (isComparison(op) && promises == 0) {
    if (const std::optional<uint32_t> halves = splitComparison(op, a, b)) return *halves;
  }
  return intern({.op = op,
                 .width = isComparison(op) ? uint8_t{1} : width,
                 .promises = promises,
                 .operands = {a, b}});
}

uint32_t ProofNodes::resize(uint32_t id, unsigned width, Op extension, uint8_t promises) {
  const Node source = (*this)[id];
  if (source.width == width) return id;
  if (source.op == Op::Constant && source.immediate >= 0 && source.width < width) {
    return constant(width, source.immediate);
  }
  return intern({.op = source.width > width ? Op::Trunc : extension,
                 .width = static_cast<uint8_t>(width),
                 .promises = promises,
                 .operands = {id}});
}

uint32_t ProofNodes::select(uint32_t condition, uint32_t a, uint32_t b) {
  if (a == b) return a;
  if (constantOf(condition)) return isTrue(condition) ? a : b;
  const uint8_t width = (*this)[a].width;
  if (width == 1 && constantOf(b)) {
    return isTrue(b) ? binary(Op::Or, negation(condition), a) : binary(Op::And, condition, a);
  }
  if (width == 1 && constantOf(a)) return select(negation(condition), b, a);
  if (const Node test = (*this)[condition]; test.op == Op::Xor && isTrue(test.operands[1])) {
    condition = test.operands[0];
    std::swap(a, b);
  }
  return intern({.op = Op::Select, .width = width, .operands = {condition, a, b}});
}

uint32_t ProofNodes::negation(uint32_t condition) {
  if (constantOf(condition)) return truth(!isTrue(condition));
  const Node node = (*this)[condition];
  if (node.op == Op::Xor && isTrue(node.operands[1])) return node.operands[0];
  return binary(Op::Xor, condition, truth(true));
}

ProofNodes::Sum ProofNodes::split(uint32_t id) {
  const Node node = (*this)[id];
  if (node.op == Op::Constant) return {.rest = constant(64, 0), .constant = node.immediate};
  if (node.op == Op::Add && node.promises == 0) {
    if (const std::optional<int64_t> addend = constantOf(node.operands[1])) {
      return {.rest = node.operands[0], .constant = *addend};
    }
  }
  return {.rest = id, .constant = 0};
}

uint32_t ProofNodes::sum(uint32_t a, uint32_t b) {
  const auto add = [&](uint32_t x, uint32_t y) {
    if (constantOf(x) == 0) return y;
    return constantOf(y) == 0 ? x : binary(Op::Add, x, y);
  };
  const Sum first = split(a);
  const Sum second = split(b);
  const uint64_t total = static_cast<uint64_t>(first.constant) + second.constant;
  const uint32_t rest = add(first.rest, second.rest);
  return add(rest, constant(64, static_cast<int64_t>(total)));
}

std::optional<uint32_t> ProofNodes::findChoice(uint32_t id, unsigned depth) const {
  const Node node = (*this)[id];
  if (node.op == Op::Select) return node.operands[0];
  if (!isOffsetArithmetic(node) || depth == kMaxChoiceDepth) return std::nullopt;
  for (const uint32_t operand : node.usedOperands()) {
    if (const std::optional<uint32_t> condition = findChoice(operand, depth + 1)) return condition;
  }
  return std::nullopt;
}

uint32_t ProofNodes::choosing(uint32_t id, uint32_t condition, bool side, unsigned depth) {
  Node node = (*this)[id];
  if (node.op == Op::Select && node.operands[0] == condition) return node.operands[side ? 1 : 2];
  if (!isOffsetArithmetic(node) || depth == kMaxChoiceDepth) return id;
  for (unsigned i = 0; i < operandCount(node.op); ++i) {
    node.operands[i] = choosing(node.operands[i], condition, side, depth + 1);
  }
  const bool isPlainSum = node.op == Op::Add && node.promises == 0;
  return isPlainSum ? sum(node.operands[0], node.operands[1]) : intern(node);
}

}  // namespace cudamem::pass
