#include "proof/arithmetic.h"

#include <bit>

namespace cudamem::proof {
namespace {

// The largest alignment that is tracked through a value of which little else is known.
constexpr Wide kMaxKeptAlignment = 256;
constexpr size_t kMaxRemembered = 64;
constexpr int kMaxMaskRuns = 3;
constexpr Wide kMinMagicDivisor = powerOfTwo(16);

bool isSame(const Form& a, const Form& b) {
  return a.hasSameTerms(b) && a.constant() == b.constant();
}

Wide spread(const Interval& range) { return range.high - range.low; }

}  // namespace

std::span<const Arithmetic::Derived> Arithmetic::recent() const {
  return std::span(derived_).last(std::min(derived_.size(), kMaxRemembered));
}

template <class Make>
Form Arithmetic::derive(Derivation how, const Form& from, const Interval& detail, Make make) {
  for (const Derived& known : recent()) {
    if (known.how == how && known.detail == detail && isSame(known.from, from)) {
      return known.result;
    }
  }
  const Form result = make();
  derived_.push_back({.how = how, .from = from, .detail = detail, .result = result});
  return result;
}

Form Arithmetic::any(const Interval& range, Wide stride, Wide residue) {
  residue = floorMod(residue, stride);
  const Interval steps{.low = -floorDiv(residue - range.low, stride),
                       .high = floorDiv(range.high - residue, stride)};
  return (facts_.addAtom(steps) * stride) + residue;
}

Form Arithmetic::anyLike(const Form& model, unsigned width, const Interval& limits) {
  if (!model.isValid() || powerOfTwo(width) <= kMaxKeptAlignment) return any(limits);
  return any(limits, gcd(model.stride(), kMaxKeptAlignment), model.constant());
}

Form Arithmetic::tamed(const Form& form, unsigned width) {
  if (form.isConstant()) return signExtend(form.constant(), width);
  const auto isTame = [&](const Interval& range) { return spread(range) < powerOfTwo(width + 1); };
  if (isTame(facts_.quickRange(form)) || isTame(facts_.range(form))) return form;
  return anyLike(form, width, limitsOf(width, Sign::Signed));
}

Form Arithmetic::exact(const Form& form, unsigned width, Sign sign) {
  const Interval limits = limitsOf(width, sign);
  const auto wrapsOf = [&](const Interval& range) {
    return Interval{.low = (range.low - limits.low) >> width,
                    .high = (range.high - limits.low) >> width};
  };
  Interval wraps = wrapsOf(facts_.quickRange(form));
  if (wraps == Interval{.low = 0, .high = 0}) return form;
  if (!wraps.isPoint()) {
    if (facts_.provesWithin(form, limits)) return form;
    wraps = wrapsOf(facts_.range(form));
  }
  if (wraps.low >= wraps.high) return form - (wraps.low * powerOfTwo(width));

  return derive(Derivation::Wrap, form, limits, [&] {
    const Form result = anyLike(form, width, limits);
    if (spread(wraps) > 2) return result;
    Condition cases;
    for (Wide count = wraps.low; count <= wraps.high; ++count) {
      cases = either(std::move(cases), equal(result, form - (count * powerOfTwo(width))));
    }
    facts_.define(std::move(cases));
    return result;
  });
}

Form Arithmetic::product(const Form& a, const Form& b) {
  const Form left = facts_.resolved(a);
  const Form right = facts_.resolved(b);
  if (right.isConstant()) return left * right.constant();
  if (left.isConstant()) return right * left.constant();

  const Interval first = facts_.range(left);
  const Interval second = facts_.range(right);
  Interval corners;
  for (const Wide x : {first.low, first.high}) {
    for (const Wide y : {second.low, second.high}) {
      if (!fits64(x) || !fits64(y)) return Form::invalid();
      corners = corners.hull({.low = x * y, .high = x * y});
    }
  }
  const auto alignmentOf = [](const Form& form) {
    return gcd(gcd(form.stride(), form.constant()), kMaxKeptAlignment);
  };
  return any(corners, alignmentOf(left) * alignmentOf(right));
}

// floor((floor(x / a) + y) / b) is floor((x + ay) / ab). That lets x / 4 / 8 share the atom of x /
// 32, and puts the two shifts of a division by multiplication together.
std::optional<Form> Arithmetic::fusedQuotient(const Form& dividend, Wide divisor) {
  const std::span<const Term> terms = dividend.terms();
  for (const Derived& known : recent()) {
    const Wide inner = known.detail.low;
    if (known.how != Derivation::Floor || (terms.size() > 1 && inner < kMinMagicDivisor) ||
        !std::ranges::equal(known.result.terms(), terms.last(1)) ||
        inner > Form::kMaxFactor / divisor) {
      continue;
    }
    const Form fused = known.from.plus(dividend - known.result, inner);
    if (fused.isValid()) return floorQuotient(fused, inner * divisor);
  }
  return std::nullopt;
}

// floor(mx / 2^s) is floor(x / d) if m is 2^s / d rounded up and the error stays small.
std::optional<Form> Arithmetic::magicQuotient(const Form& dividend, Wide divisor) {
  const Wide magic = gcd(dividend.stride(), dividend.constant());
  if (divisor < kMinMagicDivisor || magic <= 1 || floorMod(divisor, magic) == 0)
    return std::nullopt;
  const Wide meant = floorDiv(divisor, magic) + 1;
  const Wide error = (magic * meant) - divisor;
  const Form source = dividend.dividedBy(magic);
  if (!facts_.provesWithin(source, {.low = 0, .high = (divisor - 1) / error})) return std::nullopt;
  return floorQuotient(source, meant);
}

Form Arithmetic::floorQuotient(const Form& dividend, Wide divisor) {
  const Form open = facts_.resolved(dividend);
  if (!open.isValid() || divisor == 1) return open;
  if (open.isConstant()) return floorDiv(open.constant(), divisor);
  if (const std::optional<Form> simpler = fusedQuotient(open, divisor)) return *simpler;
  if (const std::optional<Form> simpler = magicQuotient(open, divisor)) return *simpler;

  // Multiples of the divisor pass straight through, and a common factor cancels.
  Form whole = floorDiv(open.constant(), divisor);
  Form rest = floorMod(open.constant(), divisor);
  for (const Term& term : open.terms()) {
    if (floorMod(term.factor, divisor) == 0) {
      whole.append(term.atom, floorDiv(term.factor, divisor));
    } else {
      rest.append(term.atom, term.factor);
    }
  }
  if (rest.isConstant()) return whole;
  const Wide common = gcd(rest.stride(), divisor);
  if (common > 1 || !whole.isConstant()) {
    return whole + floorQuotient(rest.dividedBy(common), floorDiv(divisor, common));
  }
  return whole + quotientAtom(rest, divisor);
}

Form Arithmetic::quotientAtom(const Form& dividend, Wide divisor) {
  const Interval range = facts_.range(dividend);
  const Interval quotients{.low = floorDiv(range.low, divisor),
                           .high = floorDiv(range.high, divisor)};
  if (quotients.low >= quotients.high) return quotients.low;
  const auto defineQuotient = [&](const Form& quotient, const Form& of, Wide by) {
    const Form left = of - (quotient * by);
    facts_.define({{left, by - 1 - left}});
  };
  return derive(Derivation::Floor, dividend, {.low = divisor}, [&] {
    const Form result = facts_.addAtom(quotients);
    defineQuotient(result, dividend, divisor);
    // Saying how x / 4 and x / 32 relate saves a long search for it.
    for (const Derived& known : recent()) {
      if (known.how != Derivation::Floor || !isSame(known.from, dividend)) continue;
      const Wide other = known.detail.low;
      if (divisor % other == 0) defineQuotient(result, known.result, divisor / other);
      if (other % divisor == 0) defineQuotient(known.result, result, other / divisor);
    }
    return result;
  });
}

Form Arithmetic::floorRemainder(const Form& dividend, Wide divisor) {
  const Form result = facts_.resolved(dividend) - (floorQuotient(dividend, divisor) * divisor);
  return result.isValid() ? result : any({.low = 0, .high = divisor - 1});
}

Form Arithmetic::signedQuotient(const Form& dividend, Wide divisor) {
  if (facts_.provesAtLeast(dividend, 0)) return floorQuotient(dividend, divisor);
  if (facts_.provesAtLeast(-dividend, 0)) return -floorQuotient(-dividend, divisor);
  return derive(Derivation::TowardsZero, dividend, {.low = divisor}, [&] {
    const Interval range = facts_.range(dividend);
    const Form result = facts_.addAtom({.low = range.low / divisor, .high = range.high / divisor});
    const Form left = dividend - (result * divisor);
    facts_.define({{divisor - 1 - left, divisor - 1 + left}});
    facts_.define({{dividend, left}, {-dividend, -left}});
    return result;
  });
}

Form Arithmetic::quotient(const Form& dividend, const Form& divisor) {
  const Form by = facts_.resolved(divisor);
  if (by.isConstant() && by.constant() > 0) return signedQuotient(dividend, by.constant());
  if (by.isConstant() && by.constant() < 0) return -signedQuotient(dividend, -by.constant());
  const Interval top = facts_.range(dividend);
  const Interval bottom = facts_.range(by);
  if (top.low < 0 || bottom.low <= 0 || bottom.isEmpty()) return Form::invalid();
  const Form result = any({.low = top.low / bottom.high, .high = top.high / bottom.low});
  facts_.define(atLeast(dividend, result * bottom.low));
  return result;
}

Form Arithmetic::remainder(const Form& dividend, const Form& divisor) {
  const Form by = facts_.resolved(divisor);
  if (by.isConstant()) return dividend - (quotient(dividend, by) * by.constant());
  if (!facts_.provesAtLeast(by, 1)) return Form::invalid();
  if (facts_.provesAtLeast(dividend, 0)) return atMost(by - 1);
  const Wide largest = facts_.range(by).high - 1;
  return any({.low = -largest, .high = largest});
}

Form Arithmetic::minimum(const Form& a, const Form& b) {
  if (facts_.provesAtLeast(b - a, 0)) return a;
  if (facts_.provesAtLeast(a - b, 0)) return b;
  const Form result = choice(atLeast(b, a), a, atLeast(a, b), b);
  facts_.define({{a - result, b - result}});
  return result;
}

Form Arithmetic::atMost(const Form& limit) {
  const Form result = any({.low = 0, .high = facts_.range(limit).high});
  facts_.define(atLeast(limit, result));
  return result;
}

Interval Arithmetic::rangeIf(const Condition& condition, const Form& form) {
  const Facts::Mark before = facts_.mark();
  const Interval range = facts_.assume(condition) ? facts_.range(form) : Interval{};
  facts_.rollBack(before);
  return range;
}

Form Arithmetic::choice(const Condition& ifA, const Form& a, const Condition& ifB, const Form& b,
                        Wide tooMany) {
  if (!a.isValid() || !b.isValid()) return Form::invalid();
  Form shared;
  for (const Term& term : a.terms()) {
    if (std::ranges::find(b.terms(), term) != b.terms().end())
      shared.append(term.atom, term.factor);
  }
  const Form first = a - shared;
  const Form second = b - shared;
  const Interval firstRange = rangeIf(ifA, first);
  if (firstRange.isEmpty()) return b;
  const Interval secondRange = rangeIf(ifB, second);
  if (secondRange.isEmpty()) return a;
  if (std::max(spread(firstRange), spread(secondRange)) + 1 >= tooMany) return Form::invalid();

  const Wide stride =
      gcd(gcd(first.stride(), second.stride()), first.constant() - second.constant());
  if (stride == 0) return a;
  const Form result =
      any(firstRange.hull(secondRange), stride <= Form::kMaxFactor ? stride : 1, first.constant());
  facts_.define(either(both(equal(result, first), ifA), both(equal(result, second), ifB)));
  return shared + result;
}

// Each run of ones in the mask is a difference of two remainders.
Form Arithmetic::masked(const Form& form, uint64_t mask, unsigned width) {
  mask &= maskOf(width);
  if (form.isConstant()) return form.constant() & mask;
  Form sum = Form::invalid();
  if (std::popcount(mask & ~(mask << 1)) <= kMaxMaskRuns) {
    sum = 0;
    for (uint64_t rest = mask; rest != 0;) {
      const unsigned begin = std::countr_zero(rest);
      const unsigned end = begin + std::countr_one(rest >> begin);
      const Form below = end == width ? form : floorRemainder(form, powerOfTwo(end));
      sum = sum + below - floorRemainder(form, powerOfTwo(begin));
      rest &= ~maskOf(end);
    }
  }
  if (sum.isValid()) return sum;
  return any({.low = 0, .high = mask}, gcd(mask, kMaxKeptAlignment));
}

uint64_t Arithmetic::possibleBits(const Form& form, const Interval& range, unsigned width) {
  uint64_t bits = maskOf(width);
  if (!form.isValid()) return bits;
  if (!range.isEmpty() && limitsOf(width, Sign::Unsigned).contains(range)) {
    // Above the highest bit in which the ends differ, all values agree with them.
    const auto high = static_cast<uint64_t>(range.high);
    bits = high | maskOf(std::bit_width(high ^ static_cast<uint64_t>(range.low)));
  }
  const uint64_t fixed = maskOf(std::countr_zero(static_cast<uint64_t>(form.stride())));
  return bits & (~fixed | static_cast<uint64_t>(form.constant()));
}

}  // namespace cudamem::proof
