#include "proof/evaluator.h"

namespace cudamem::proof {
namespace {

// Work grows no faster than the program does.
constexpr uint64_t kBaseWork = 100'000;
constexpr uint64_t kWorkPerNode = 200;

// Pointers below kAddressLimit are ordinary: adding an offset to one does not wrap.
constexpr uint64_t kAddressLimit = uint64_t{1} << 62;
constexpr uint64_t kOrdinaryPointer = uint64_t{1} << kMaxLowBits;
constexpr uint64_t kStrangePointer = ~uint64_t{0};

}  // namespace

Launch Launch::of(const LaunchShape& shape, std::span<const uint64_t> inputs) {
  Launch launch{.shape = {}, .inputs = inputs};
  for (size_t axis = 0; axis < 3; ++axis) {
    launch.shape[axis] = {.low = shape.block[axis], .high = shape.block[axis]};
    launch.shape[3 + axis] = {.low = shape.grid[axis], .high = shape.grid[axis]};
  }
  return launch;
}

uint64_t summarizePointer(uint64_t address, unsigned lowBits) {
  if (address == 0) return 0;
  return address < kAddressLimit ? kOrdinaryPointer | (address & maskOf(lowBits)) : kStrangePointer;
}

Evaluator::Excursion::Excursion(Evaluator& evaluator)
    : evaluator_(evaluator),
      facts_(evaluator.facts_.mark()),
      derived_(evaluator.arithmetic_.mark()),
      bindings_(evaluator.bindings_.size()),
      iterationScopes_(evaluator.iterationScopes_.size()) {}

Evaluator::Excursion::~Excursion() {
  for (auto& bindings = evaluator_.bindings_; bindings.size() > bindings_; bindings.pop_back()) {
    evaluator_.bindingOf_[bindings.back().node] = bindings.back().previous;
  }
  evaluator_.iterationScopes_.resize(iterationScopes_);
  evaluator_.arithmetic_.rollBack(derived_);
  evaluator_.facts_.rollBack(facts_);
}

Evaluator::Evaluator(const Program& program)
    : program_(program),
      variance_(findVariance(program)),
      workLimit_(kBaseWork + (kWorkPerNode * program.nodes.size())),
      bindingOf_(program.nodes.size(), kNone) {}

void Evaluator::begin(const Launch& launch) {
  launch_ = &launch;
  work_ = 0;
  longestLoop_ = 0;
  factsWorkAtBegin_ = facts_.work();
}

const Form* Evaluator::lookUp(uint32_t node) const {
  const uint32_t binding = bindingOf_[node];
  if (binding == kNone) return nullptr;
  for (const IterationScope& scope : iterationScopes_) {
    if (binding < scope.bindings && (variance_[node] & scope.loop) != 0) return nullptr;
  }
  return &bindings_[binding].form;
}

void Evaluator::bind(uint32_t node, const Form& form) {
  bindings_.push_back({.node = node, .previous = bindingOf_[node], .form = form});
  bindingOf_[node] = bindings_.size() - 1;
}

Form Evaluator::value(uint32_t node) {
  if (at(node).op == Op::Constant) return signExtend(at(node).immediate, at(node).width);
  if (const Form* known = lookUp(node)) return *known;
  const Descent descent(*this);
  const Form result =
      arithmetic_.tamed(descent.isRefused() ? Form::invalid() : compute(node), at(node).width);
  bind(node, result);
  return result;
}

Form Evaluator::exactValue(uint32_t node, Sign sign) {
  return arithmetic_.exact(value(node), at(node).width, sign);
}

std::optional<Wide> Evaluator::constantValue(uint32_t node) {
  const Form form = facts_.resolved(value(node));
  if (!form.isConstant()) return std::nullopt;
  return signExtend(form.constant(), at(node).width);
}

bool Evaluator::provesMultiple(const Form& form, Wide divisor) {
  if (form.isValid() && floorMod(gcd(form.stride(), form.constant()), divisor) == 0) return true;
  return facts_.provesAtLeast(-arithmetic_.floorRemainder(form, divisor), 0);
}

// An invalid form stands for any value of the node's width.
Form Evaluator::compute(uint32_t id) {
  const Node& node = at(id);
  const uint32_t first = node.operands[0];
  switch (node.op) {
    case Op::Constant:
    case Op::Unknown:
      return Form::invalid();
    case Op::Input:
      return input(node);
    case Op::Shape:
      return arithmetic_.any(launch_->shape[node.immediate]);
    case Op::Iteration:
      analyzeLoop(node.immediate, Entry::NotAssumed);
      return value(id);
    case Op::Carried:
      return carried(id);
    case Op::Index:
      return arithmetic_.atMost(exactValue(first, Sign::Unsigned) - 1);
    case Op::ZExt:
      return zeroExtension(node);
    case Op::SExt:
      return exactValue(first, Sign::Signed);
    case Op::Trunc:
      if ((node.promises & (kNoSignedWrap | kNoUnsignedWrap)) == 0) return value(first);
      return keepingPromises(node, [&](Sign sign) { return exactValue(first, sign); });
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Shl:
      return ringOperation(node);
    case Op::LShr:
    case Op::AShr:
      return rightShift(node);
    case Op::UDiv:
    case Op::SDiv:
    case Op::URem:
    case Op::SRem:
      return division(node);
    case Op::UMin:
    case Op::UMax:
    case Op::SMin:
    case Op::SMax:
      return extremum(node);
    case Op::And:
    case Op::Or:
    case Op::Xor:
      if (node.width > 1) return bitwise(node);
      [[fallthrough]];
    case Op::Equal:
    case Op::ULess:
    case Op::SLess: {
      const Condition ifTrue = condition(id, true);
      return arithmetic_.choice(ifTrue, 1, condition(id, false), 0);
    }
    case Op::Select:
      return selection(node);
  }
  return Form::invalid();
}

Form Evaluator::input(const Node& node) {
  if (launch_->inputs.empty()) return Form::invalid();
  const Input& source = program_.inputs[node.immediate];
  const uint64_t bits = launch_->inputs[node.immediate];
  if (source.kind == Input::Kind::Scalar || bits == 0) return bits;
  if (bits == kStrangePointer) return Form::invalid();
  return arithmetic_.any({.low = 1, .high = kAddressLimit - 1}, powerOfTwo(source.lowBits), bits);
}

Form Evaluator::ringOperation(const Node& node) {
  const uint32_t first = node.operands[0];
  const uint32_t second = node.operands[1];
  if ((node.promises & (kNoSignedWrap | kNoUnsignedWrap)) == 0) {
    const Form a = value(first);
    return ringResult(node, a, value(second));
  }
  return keepingPromises(node, [&](Sign sign) {
    const Form a = exactValue(first, sign);
    return ringResult(node, a, exactValue(second, sign));
  });
}

Form Evaluator::ringResult(const Node& node, const Form& a, const Form& b) {
  if (node.op == Op::Add) return a + b;
  if (node.op == Op::Sub) return a - b;
  const bool mayWrap = node.promises == 0;
  if (node.op == Op::Mul) {
    if (mayWrap && a.isConstant() && b.isConstant()) {
      return signExtend(signExtend(a.constant(), 64) * signExtend(b.constant(), 64), 64);
    }
    return arithmetic_.product(a, b);
  }
  const Interval shift = facts_.range(b);
  if (shift.isEmpty() || shift.low < 0 || shift.high >= node.width) return Form::invalid();
  const Interval factor{.low = powerOfTwo(shift.low), .high = powerOfTwo(shift.high)};
  return arithmetic_.product(a, arithmetic_.any(factor, factor.low));
}

// With nneg, a negative operand may be extended either way.
Form Evaluator::zeroExtension(const Node& node) {
  const uint32_t operand = node.operands[0];
  if ((node.promises & kOperandsAgree) == 0) return exactValue(operand, Sign::Unsigned);
  const Form source = exactValue(operand, Sign::Signed);
  if (facts_.provesAtLeast(source, 0)) return source;
  const Form outcome =
      arithmetic_.anyLike(source, at(operand).width, limitsOf(node.width, Sign::Signed));
  facts_.define(either(equal(outcome, source), atLeast(-1, source)));
  return outcome;
}

Form Evaluator::rightShift(const Node& node) {
  const Form source =
      exactValue(node.operands[0], node.op == Op::AShr ? Sign::Signed : Sign::Unsigned);
  const Interval shift = facts_.range(exactValue(node.operands[1], Sign::Unsigned));
  if (shift.isEmpty() || shift.low < 0 || shift.high >= node.width) return Form::invalid();
  const Interval divisor{.low = powerOfTwo(shift.low), .high = powerOfTwo(shift.high)};
  if ((node.promises & kOperandsAgree) != 0 && !provesMultiple(source, divisor.high)) {
    return Form::invalid();
  }
  if (shift.isPoint()) return arithmetic_.floorQuotient(source, divisor.low);
  return arithmetic_.quotient(source, arithmetic_.any(divisor));
}

Form Evaluator::division(const Node& node) {
  const Sign sign = node.op == Op::SDiv || node.op == Op::SRem ? Sign::Signed : Sign::Unsigned;
  const Form dividend = exactValue(node.operands[0], sign);
  const Form divisor = exactValue(node.operands[1], sign);
  const Interval limits = limitsOf(node.width, sign);
  const bool mayOverflow = sign == Sign::Signed && !facts_.provesAtLeast(divisor, 0) &&
                           !facts_.provesAtLeast(dividend, limits.low + 1);
  if (mayOverflow) return Form::invalid();
  if (node.op == Op::URem || node.op == Op::SRem) return arithmetic_.remainder(dividend, divisor);
  if ((node.promises & kOperandsAgree) != 0 &&
      !facts_.provesWithin(arithmetic_.remainder(dividend, divisor), {.low = 0, .high = 0})) {
    return Form::invalid();
  }
  return arithmetic_.quotient(dividend, divisor);
}

Form Evaluator::extremum(const Node& node) {
  const Sign sign = node.op == Op::SMin || node.op == Op::SMax ? Sign::Signed : Sign::Unsigned;
  const Form a = exactValue(node.operands[0], sign);
  const Form b = exactValue(node.operands[1], sign);
  if (node.op == Op::UMin || node.op == Op::SMin) return arithmetic_.minimum(a, b);
  return -arithmetic_.minimum(-a, -b);
}

Form Evaluator::selection(const Node& node) {
  const auto [test, first, second] = node.operands;
  const Condition ifTrue = condition(test, true);
  if (ifTrue.empty()) return value(second);
  const Condition ifFalse = condition(test, false);
  if (ifFalse.empty()) return value(first);
  const Form a = value(first);
  return arithmetic_.choice(ifTrue, a, ifFalse, value(second), powerOfTwo(node.width));
}

}  // namespace cudamem::proof
