// Machine arithmetic on forms. A form stands for a value of some width if the two are congruent
// modulo 2^width; an operation that cares about sign first picks the exact representative.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "proof/facts.h"
#include "proof/form.h"

namespace cudamem::proof {

enum class Sign : uint8_t { Signed, Unsigned };

constexpr Interval limitsOf(unsigned width, Sign sign) {
  const Wide low = sign == Sign::Signed ? -powerOfTwo(width - 1) : 0;
  return {.low = low, .high = low + powerOfTwo(width) - 1};
}

constexpr uint64_t maskOf(unsigned width) { return static_cast<uint64_t>(powerOfTwo(width) - 1); }

// The signed value of the lowest `width` bits.
constexpr Wide signExtend(Wide value, unsigned width) {
  const Wide half = powerOfTwo(width - 1);
  return ((value & (powerOfTwo(width) - 1)) ^ half) - half;
}

class Arithmetic {
 public:
  explicit Arithmetic(Facts& facts) : facts_(facts) {}

  [[nodiscard]] size_t mark() const { return derived_.size(); }
  void rollBack(size_t mark) { derived_.resize(mark); }

  // Any value in the range that is `residue` modulo `stride`.
  Form any(const Interval& range, Wide stride = 1, Wide residue = 0);
  // Any value within the limits whose lowest few bits are those of a `width`-bit `model`.
  Form anyLike(const Form& model, unsigned width, const Interval& limits);

  // A valid form for the same value whose range is of the order of its type's.
  Form tamed(const Form& form, unsigned width);
  // The value itself, read with that sign.
  Form exact(const Form& form, unsigned width, Sign sign);

  // These take and give exact values, and may give an invalid form.
  Form product(const Form& a, const Form& b);
  Form floorQuotient(const Form& dividend, Wide divisor);
  Form floorRemainder(const Form& dividend, Wide divisor);
  Form quotient(const Form& dividend, const Form& divisor);  // Rounds towards zero.
  Form remainder(const Form& dividend, const Form& divisor);
  Form minimum(const Form& a, const Form& b);
  // Some value from zero up to `limit`, which is not negative.
  Form atMost(const Form& limit);

  // `a` where `ifA` holds, or `b` where `ifB` does. At least one of them always holds.
  // Invalid if that leaves at least `tooMany` values, which is then not worth describing.
  Form choice(const Condition& ifA, const Form& a, const Condition& ifB, const Form& b,
              Wide tooMany = kInfinity);

  Form masked(const Form& form, uint64_t mask, unsigned width);
  // The bits that may be set in a value whose form lies in `range`.
  static uint64_t possibleBits(const Form& form, const Interval& range, unsigned width);

 private:
  enum class Derivation : uint8_t { Floor, TowardsZero, Wrap };
  // Equal questions get the same atom, so that x / 32 and x % 32 stay related.
  struct Derived {
    Derivation how;
    Form from;
    Interval detail;
    Form result;
  };

  [[nodiscard]] std::span<const Derived> recent() const;
  template <class Make>
  Form derive(Derivation how, const Form& from, const Interval& detail, Make make);
  std::optional<Form> fusedQuotient(const Form& dividend, Wide divisor);
  std::optional<Form> magicQuotient(const Form& dividend, Wide divisor);
  Form quotientAtom(const Form& dividend, Wide divisor);
  Form signedQuotient(const Form& dividend, Wide divisor);
  Interval rangeIf(const Condition& condition, const Form& form);

  Facts& facts_;
  std::vector<Derived> derived_;
};

}  // namespace cudamem::proof
