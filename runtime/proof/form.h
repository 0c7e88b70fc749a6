// Affine forms over integer unknowns, and the 128-bit arithmetic that they are computed in.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace cudamem::proof {

__extension__ using Wide = __int128;

constexpr Wide powerOfTwo(unsigned exponent) { return Wide{1} << exponent; }
constexpr Wide magnitude(Wide value) { return value < 0 ? -value : value; }
constexpr bool fits64(Wide value) { return static_cast<int64_t>(value) == value; }

// The divisor is positive. A 128-bit division is a slow library call, so these avoid it.
inline Wide floorDiv(Wide dividend, Wide divisor) {
  const Wide quotient = fits64(dividend) && fits64(divisor)
                            ? static_cast<int64_t>(dividend) / static_cast<int64_t>(divisor)
                            : dividend / divisor;
  return quotient * divisor > dividend ? quotient - 1 : quotient;
}
inline Wide floorMod(Wide dividend, Wide divisor) {
  return dividend - floorDiv(dividend, divisor) * divisor;
}
Wide gcd(Wide a, Wide b);

// Both ends are included.
struct Interval {
  Wide low = 1;
  Wide high = 0;

  [[nodiscard]] bool isEmpty() const { return low > high; }
  [[nodiscard]] bool isPoint() const { return low == high; }
  [[nodiscard]] bool contains(const Interval& other) const {
    return other.isEmpty() || (low <= other.low && other.high <= high);
  }
  [[nodiscard]] Interval hull(const Interval& other) const {
    if (isEmpty() || other.isEmpty()) return isEmpty() ? other : *this;
    return {.low = std::min(low, other.low), .high = std::max(high, other.high)};
  }
  bool operator==(const Interval&) const = default;
};

// An unknown integer. Its magnitude is at most kMaxAtom.
using Atom = uint32_t;
inline constexpr Wide kMaxAtom = powerOfTwo(66);
// Beyond the value of any form.
inline constexpr Wide kInfinity = powerOfTwo(120);

struct Term {
  Atom atom;
  int64_t factor;

  bool operator==(const Term&) const = default;
};

// A constant plus multiples of atoms. One that outgrows its limits becomes invalid and stays so,
// like a NaN; the limits keep every valid form's value well inside a Wide.
class Form {
 public:
  static constexpr size_t kMaxTerms = 14;
  static constexpr Wide kMaxFactor = powerOfTwo(48);
  static constexpr Wide kMaxConstant = powerOfTwo(76);

  // NOLINTNEXTLINE(google-explicit-constructor): numbers are forms.
  Form(Wide constant = 0) { setConstant(constant); }
  Form(const Form& other) { *this = other; }
  Form& operator=(const Form& other);
  ~Form() = default;

  static Form of(Atom atom);
  static Form invalid() { return {kInfinity}; }

  [[nodiscard]] bool isValid() const { return isValid_; }
  [[nodiscard]] bool isConstant() const { return isValid_ && size_ == 0; }
  [[nodiscard]] Wide constant() const { return constant_; }
  [[nodiscard]] std::span<const Term> terms() const { return std::span(terms_).first(size_); }
  // The greatest common divisor of the factors; zero for a constant.
  [[nodiscard]] Wide stride() const;
  [[nodiscard]] bool hasSameTerms(const Form& other) const;
  // The floor of this over a divisor of stride().
  [[nodiscard]] Form dividedBy(Wide divisor) const;
  // This plus `factor` times `other`.
  [[nodiscard]] Form plus(const Form& other, Wide factor) const;

  void setConstant(Wide constant) {
    isValid_ &= magnitude(constant) <= kMaxConstant;
    constant_ = isValid_ ? constant : 0;
  }
  // Arithmetic needs the terms in the order of their atoms.
  void append(Atom atom, Wide factor);

  friend Form operator+(const Form& a, const Form& b) { return a.plus(b, 1); }
  friend Form operator-(const Form& a, const Form& b) { return a.plus(b, -1); }
  friend Form operator*(const Form& a, Wide factor) { return Form().plus(a, factor); }
  friend Form operator-(const Form& a) { return a * -1; }

 private:
  Wide constant_ = 0;
  uint8_t size_ = 0;
  bool isValid_ = true;
  std::array<Term, kMaxTerms> terms_;  // Only the first size_ are set, or copied.
};

// Holds if each form is at least zero. An invalid form says nothing.
using Conjunction = std::vector<Form>;
// Holds if one of the alternatives does.
using Condition = std::vector<Conjunction>;

// Where the exact result would be too large, these give a weaker condition.
Condition either(Condition a, const Condition& b);
Condition both(const Condition& a, const Condition& b);

inline Condition always() { return Condition(1); }
inline Condition atLeast(const Form& a, const Form& b) { return {{a - b}}; }
inline Condition equal(const Form& a, const Form& b) { return {{a - b, b - a}}; }

}  // namespace cudamem::proof
