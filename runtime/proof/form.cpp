#include "proof/form.h"

#include <utility>

namespace cudamem::proof {
namespace {

constexpr size_t kMaxAlternatives = 12;
constexpr size_t kMaxConjuncts = 16;

}  // namespace

Wide gcd(Wide a, Wide b) {
  a = magnitude(a);
  b = magnitude(b);
  while (b > 1) a = std::exchange(b, floorMod(a, b));
  return b == 0 ? a : 1;
}

Form& Form::operator=(const Form& other) {
  if (this == &other) return *this;
  constant_ = other.constant_;
  size_ = other.size_;
  isValid_ = other.isValid_;
  for (size_t i = 0; i < size_; ++i) terms_[i] = other.terms_[i];
  return *this;
}

Form Form::of(Atom atom) {
  Form form;
  form.append(atom, 1);
  return form;
}

Wide Form::stride() const {
  Wide result = 0;
  for (const Term& term : terms()) result = gcd(term.factor, result);
  return result;
}

bool Form::hasSameTerms(const Form& other) const {
  return isValid_ && other.isValid_ && std::ranges::equal(terms(), other.terms());
}

Form Form::dividedBy(Wide divisor) const {
  Form result = *this;
  if (divisor <= 1) return result;
  result.constant_ = floorDiv(constant_, divisor);
  for (size_t i = 0; i < size_; ++i) result.terms_[i].factor /= static_cast<int64_t>(divisor);
  return result;
}

Form Form::plus(const Form& other, Wide factor) const {
  if (!isValid_ || !other.isValid_) return invalid();
  if (magnitude(factor) > kMaxFactor) {
    const bool canMultiply = other.isConstant() && fits64(other.constant_) && fits64(factor);
    return canMultiply ? plus(other.constant_ * factor, 1) : invalid();
  }
  Form sum(constant_ + (other.constant_ * factor));
  size_t mine = 0;
  for (const Term& term : other.terms()) {
    for (; mine < size_ && terms_[mine].atom < term.atom; ++mine) {
      sum.append(terms_[mine].atom, terms_[mine].factor);
    }
    const bool isShared = mine < size_ && terms_[mine].atom == term.atom;
    sum.append(term.atom, (term.factor * factor) + (isShared ? terms_[mine++].factor : 0));
  }
  for (; mine < size_; ++mine) sum.append(terms_[mine].atom, terms_[mine].factor);
  return sum;
}

void Form::append(Atom atom, Wide factor) {
  if (factor == 0) return;
  isValid_ &= size_ < kMaxTerms && magnitude(factor) <= kMaxFactor;
  if (isValid_) terms_[size_++] = {.atom = atom, .factor = static_cast<int64_t>(factor)};
}

Condition either(Condition a, const Condition& b) {
  if (a.size() + b.size() > kMaxAlternatives) return always();
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Condition both(const Condition& a, const Condition& b) {
  if (a.size() * b.size() > kMaxAlternatives) return a.size() < b.size() ? a : b;
  Condition result;
  for (const Conjunction& first : a) {
    for (const Conjunction& second : b) {
      Conjunction& joined = result.emplace_back(first);
      joined.insert(joined.end(), second.begin(), second.end());
      joined.resize(std::min(joined.size(), kMaxConjuncts));
    }
  }
  return result;
}

}  // namespace cudamem::proof
