// How the evaluator bounds a loop's iteration number and the values that it carries round.
#include "proof/evaluator.h"

namespace cudamem::proof {
namespace {

// No kernel runs for longer.
constexpr Wide kMaxIterations = powerOfTwo(62);
constexpr size_t kMaxLimits = 4;
constexpr size_t kMaxUnrolled = 40;
constexpr int kRoundsBeforeWidening = 2;
constexpr int kMaxRounds = 8;
constexpr Wide kMaxCarriedAlignment = 256;

Evaluator::CarriedValue join(Evaluator::CarriedValue a, const Evaluator::CarriedValue& b) {
  a.range = a.range.hull(b.range);
  a.alignment = std::min(a.alignment, b.alignment);
  return a;
}

// An end that keeps moving jumps to the next landmark: zero, a quarter of the type, its limit.
Interval widened(const Interval& before, Interval after, unsigned width) {
  const Interval limits = limitsOf(width, Sign::Signed);
  if (after.low < before.low) {
    const Wide landmark = after.low >= 0 ? 0 : limits.low / 2;
    after.low = after.low >= landmark ? landmark : limits.low;
  }
  if (after.high > before.high) {
    after.high = after.high <= limits.high / 2 ? limits.high / 2 : limits.high;
  }
  return after;
}

}  // namespace

const Recurrence* Evaluator::recurrenceOf(uint32_t node) const {
  const std::vector<Recurrence>& all = program_.loops[at(node).immediate].recurrences;
  const auto found = std::ranges::find(all, node, &Recurrence::node);
  return found != all.end() ? &*found : nullptr;
}

std::optional<Wide> Evaluator::constantStep(const Recurrence& recurrence) {
  const auto step = recurrence.step != kNone ? constantValue(recurrence.step) : std::nullopt;
  const Node& next = at(recurrence.next);
  if (!step || next.promises == 0) return step;
  // To the promise, adding -1 is adding a large number, which no line through the range describes.
  const bool runsBackwards = *step != 0 && (*step < 0) == (next.op == Op::Add);
  const bool isMisread = ((next.promises & kNoUnsignedWrap) != 0 && runsBackwards) ||
                         *step == limitsOf(next.width, Sign::Signed).low;
  return isMisread ? std::nullopt : step;
}

Form Evaluator::carried(uint32_t id) {
  const Node& node = at(id);
  const Form iteration = value(program_.loops[node.immediate].iteration);
  if (const Form* summary = lookUp(id)) return *summary;
  const Recurrence* recurrence = recurrenceOf(id);
  if (recurrence == nullptr || !constantStep(*recurrence)) return Form::invalid();

  const Node& next = at(recurrence->next);
  if ((next.promises & (kNoSignedWrap | kNoUnsignedWrap)) == 0) {
    const Form start = value(recurrence->start);
    return start + (iteration * constantStep(*recurrence).value_or(0));
  }
  // The value moves one way, so it has never wrapped if it is in range now.
  return keepingPromises(next, [&](Sign sign) {
    const Form start = exactValue(recurrence->start, sign);
    return start + (iteration * constantStep(*recurrence).value_or(0));
  });
}

void Evaluator::enterIteration(uint32_t loop, const Form& iteration, const LoopState& state) {
  iterationScopes_.push_back({.loop = loopBit(loop), .bindings = bindings_.size()});
  bind(program_.loops[loop].iteration, iteration);
  for (const CarriedValue& each : state)
    bind(each.node, arithmetic_.any(each.range, each.alignment));
}

void Evaluator::enterAnyIteration(uint32_t loop) { analyzeLoop(loop, Entry::Assumed); }

void Evaluator::analyzeLoop(uint32_t loop, Entry entry) {
  const Form iteration = boundIterations(loop, entry);
  const LoopState state = invariantState(loop, entry, iteration);
  bind(program_.loops[loop].iteration, iteration);
  for (const CarriedValue& each : state)
    bind(each.node, arithmetic_.any(each.range, each.alignment));
}

// Assumes that the given iteration is followed by another. Needs an excursion.
bool Evaluator::goesRound(uint32_t loop, Entry entry, const Form& iteration,
                          const LoopState& state) {
  enterIteration(loop, iteration, state);
  const Loop& description = program_.loops[loop];
  return (entry == Entry::Assumed || assume(description.entry)) && assume(description.backedge);
}

// Guesses limits of the kind "the loop goes round only while this line is not negative", and keeps
// those that induction confirms. A counter that can wrap or jump over its end fails here.
Form Evaluator::boundIterations(uint32_t loop, Entry entry) {
  std::vector<Line> guesses;
  guessLimits(loop, program_.loops[loop].backedge, true, guesses);

  struct Limit {
    Line line;
    bool holdsBeforeStart;  // As it does in a rotated loop, thanks to the test in front of it.
  };
  std::vector<Limit> limits;
  const auto addIteration = [&](Wide last) {
    const Form iteration = facts_.addAtom({.low = 0, .high = last});
    if (iteration.isConstant()) return iteration;
    for (const auto& [line, holdsBeforeStart] : limits) {
      Condition wentRound = atLeast(line.base + ((iteration - 1) * line.slope), 0);
      if (!holdsBeforeStart) wentRound.push_back({-iteration});
      facts_.define(std::move(wentRound));
    }
    return iteration;
  };

  Wide last = kMaxIterations;
  for (const Line& line : guesses) {
    const Interval base = facts_.range(line.base);
    const Wide tighter = std::clamp<Wide>(floorDiv(base.high, -line.slope) + 1, 0, last);
    limits.push_back({.line = line, .holdsBeforeStart = base.low >= line.slope});
    const Excursion trial(*this);
    const Form iteration = addIteration(tighter);
    if (!goesRound(loop, entry, iteration, {}) ||
        facts_.provesAtLeast(line.base + (iteration * line.slope), 0)) {
      last = tighter;
    } else {
      limits.pop_back();
    }
  }
  if (last < kMaxIterations) longestLoop_ = std::max<uint64_t>(longestLoop_, last + 1);
  return addIteration(last);
}

void Evaluator::guessLimits(uint32_t loop, uint32_t id, bool truth, std::vector<Line>& limits) {
  const Descent descent(*this);
  const Node& node = at(id);
  if (descent.isRefused() || limits.size() == kMaxLimits) return;
  if (const std::optional<uint32_t> operand = negatedOperand(node)) {
    guessLimits(loop, *operand, !truth, limits);
  } else if (node.op == (truth ? Op::And : Op::Or)) {
    guessLimits(loop, node.operands[0], truth, limits);
    guessLimits(loop, node.operands[1], truth, limits);
  }
  if (!isComparison(node.op) || (node.op == Op::Equal && truth)) return;
  if ((variance_[id] & loopBit(loop)) == 0) return;

  const Sign sign = node.op == Op::ULess ? Sign::Unsigned : Sign::Signed;
  const std::optional<Line> a = guessLine(loop, node.operands[0], sign);
  const std::optional<Line> b = guessLine(loop, node.operands[1], sign);
  if (!a || !b) return;
  const Line below{.base = b->base - a->base - 1, .slope = b->slope - a->slope};
  const Line notBelow{.base = a->base - b->base, .slope = -below.slope};
  Line limit = truth ? below : notBelow;
  if (node.op == Op::Equal) {
    limit = below.slope < 0 ? below : Line{.base = notBelow.base - 1, .slope = notBelow.slope};
  } else if (node.op == Op::ULess && truth && a->slope < 0) {
    limit = *a;  // It counts down until it wraps below zero.
  }
  if (limit.slope < 0 && limit.base.isValid()) limits.push_back(limit);
}

std::optional<Evaluator::Line> Evaluator::guessLine(uint32_t loop, uint32_t id, Sign sign) {
  const Descent descent(*this);
  if (descent.isRefused()) return std::nullopt;
  if ((variance_[id] & loopBit(loop)) == 0) return Line{.base = exactValue(id, sign)};
  const Node& node = at(id);
  switch (node.op) {
    case Op::Carried: {
      const Recurrence* recurrence = node.immediate == loop ? recurrenceOf(id) : nullptr;
      const auto step = recurrence != nullptr ? constantStep(*recurrence) : std::nullopt;
      if (!step) return std::nullopt;
      return Line{.base = exactValue(recurrence->start, sign), .slope = *step};
    }
    case Op::ZExt:
    case Op::SExt:
    case Op::Trunc:
      return guessLine(loop, node.operands[0], node.op == Op::ZExt ? Sign::Unsigned : Sign::Signed);
    case Op::Add:
    case Op::Or:
    case Op::Sub:
    case Op::Mul:
    case Op::Shl:
      break;
    default:
      return std::nullopt;
  }
  std::optional<Line> a = guessLine(loop, node.operands[0], sign);
  std::optional<Line> b = guessLine(loop, node.operands[1], Sign::Signed);
  if (!a || !b) return std::nullopt;
  if (node.op != Op::Mul && node.op != Op::Shl) {
    const Wide direction = node.op == Op::Sub ? -1 : 1;
    return Line{.base = a->base.plus(b->base, direction),
                .slope = signExtend(a->slope + (b->slope * direction), 64)};
  }
  if (node.op == Op::Mul && b->slope != 0) std::swap(a, b);
  if (b->slope != 0 || !b->base.isConstant()) return std::nullopt;
  const Wide constant = b->base.constant();
  const Wide factor = signExtend(node.op == Op::Mul ? constant : powerOfTwo(constant & 63), 64);
  return Line{.base = a->base * factor, .slope = signExtend(a->slope * factor, 64)};
}

Evaluator::CarriedValue Evaluator::summarize(uint32_t node, uint32_t source) {
  const Form form = facts_.resolved(exactValue(source, Sign::Signed));
  const Interval limits = limitsOf(at(node).width, Sign::Signed);
  const Interval range = facts_.range(form);
  return {
      .node = node,
      .range = {.low = std::max(range.low, limits.low), .high = std::min(range.high, limits.high)},
      .alignment =
          gcd(form.isValid() ? gcd(form.stride(), form.constant()) : 1, kMaxCarriedAlignment)};
}

// A state covers the values that are not a straight line in the iteration number.
Evaluator::LoopState Evaluator::firstState(uint32_t loop) {
  LoopState state;
  for (const Recurrence& each : program_.loops[loop].recurrences) {
    if (!constantStep(each)) state.push_back(summarize(each.node, each.start));
  }
  return state;
}

std::optional<Evaluator::LoopState> Evaluator::nextState(uint32_t loop, Entry entry,
                                                         const Form& iteration,
                                                         const LoopState& state) {
  const Excursion trial(*this);
  if (!goesRound(loop, entry, iteration, state)) return std::nullopt;
  LoopState next;
  for (const CarriedValue& each : state) {
    next.push_back(summarize(each.node, recurrenceOf(each.node)->next));
    if (next.back().range.isEmpty()) return std::nullopt;
  }
  return next;
}

// Grows the first state until it contains its successor. Empty, which says nothing, if it never
// does.
Evaluator::LoopState Evaluator::invariantState(uint32_t loop, Entry entry, const Form& iteration) {
  const LoopState first = firstState(loop);
  LoopState state = first;
  for (int round = 0; round < kMaxRounds && !state.empty(); ++round) {
    const LoopState next = nextState(loop, entry, iteration, state).value_or(first);
    bool isStable = true;
    for (size_t i = 0; i < state.size(); ++i) {
      CarriedValue grown = join(state[i], next[i]);
      isStable &= grown == state[i];
      if (round >= kRoundsBeforeWidening) {
        grown.range = widened(state[i].range, grown.range, at(grown.node).width);
      }
      state[i] = grown;
    }
    if (!isStable) continue;
    std::ranges::transform(first, next, state.begin(), join);
    return state;
  }
  return {};
}

std::vector<Evaluator::LoopState> Evaluator::unroll(uint32_t loop) {
  const auto isGeometric = [&](const Recurrence& each) {
    return scales(at(each.next).op) && constantValue(each.start);
  };
  if (std::ranges::none_of(program_.loops[loop].recurrences, isGeometric)) return {};
  std::vector<LoopState> states{firstState(loop)};
  while (states.size() <= kMaxUnrolled && !isExhausted()) {
    std::optional<LoopState> next =
        nextState(loop, Entry::Assumed, static_cast<Wide>(states.size() - 1), states.back());
    if (!next) return states;
    if (*next == states.back()) break;
    states.push_back(std::move(*next));
  }
  return {};
}

}  // namespace cudamem::proof
