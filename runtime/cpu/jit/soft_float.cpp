#include "cpu/jit/soft_float.h"

#include <llvm/ADT/APFloat.h>

#include <bit>
#include <cfenv>
#include <cmath>

using namespace llvm;

namespace cudamem::cpu {
namespace {

constexpr int kHostModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
constexpr RoundingMode kSoftModes[] = {RoundingMode::NearestTiesToEven, RoundingMode::TowardZero,
                                       RoundingMode::TowardNegative, RoundingMode::TowardPositive};

const fltSemantics& semanticsOf(NumberFormat format) {
  if (format == NumberFormat::Half) return APFloat::IEEEhalf();
  if (format == NumberFormat::BFloat) return APFloat::BFloat();
  return format == NumberFormat::Single ? APFloat::IEEEsingle() : APFloat::IEEEdouble();
}

APFloat fromBits(NumberFormat format, uint64_t bits) {
  const fltSemantics& semantics = semanticsOf(format);
  return {semantics, APInt(64, bits).trunc(APFloat::getSizeInBits(semantics))};
}

// A GPU's NaN has every bit set but the sign.
uint64_t toBits(const APFloat& value) {
  const APInt bits = value.bitcastToAPInt();
  return (value.isNaN() ? APInt::getSignedMaxValue(bits.getBitWidth()) : bits).getZExtValue();
}

// The volatile accesses keep the arithmetic between the two changes of mode.
template <class Float, class Bits>
Bits onHost(Arithmetic operation, Rounding rounding, Bits aBits, Bits bBits, Bits cBits) {
  const volatile auto a = std::bit_cast<Float>(aBits);
  const volatile auto b = std::bit_cast<Float>(bBits);
  const volatile auto c = std::bit_cast<Float>(cBits);
  volatile Float result = 0;
  std::fesetround(kHostModes[static_cast<int>(rounding)]);
  if (operation == Arithmetic::Add) result = a + b;
  if (operation == Arithmetic::Subtract) result = a - b;
  if (operation == Arithmetic::Multiply) result = a * b;
  if (operation == Arithmetic::Divide) result = a / b;
  if (operation == Arithmetic::SquareRoot) result = std::sqrt(Float{a});
  if (operation == Arithmetic::MultiplyAdd) result = std::fma(Float{a}, Float{b}, Float{c});
  std::fesetround(FE_TONEAREST);
  return std::bit_cast<Bits>(Float{result});
}

}  // namespace

uint64_t roundedArithmetic(Arithmetic operation, NumberFormat format, Rounding rounding, uint64_t a,
                           uint64_t b, uint64_t c) {
  if (format == NumberFormat::Single) return onHost<float, uint32_t>(operation, rounding, a, b, c);
  if (format == NumberFormat::Double) return onHost<double, uint64_t>(operation, rounding, a, b, c);
  APFloat result = fromBits(format, a);
  result.fusedMultiplyAdd(fromBits(format, b), fromBits(format, c),
                          kSoftModes[static_cast<int>(rounding)]);
  return toBits(result);
}

uint64_t roundedConversion(NumberFormat from, NumberFormat to, Rounding rounding, uint64_t value) {
  const RoundingMode mode = kSoftModes[static_cast<int>(rounding)];
  if (from == NumberFormat::Double) {
    APFloat result = fromBits(from, value);
    bool isInexact = false;
    result.convert(semanticsOf(to), mode, &isInexact);
    return toBits(result);
  }
  APFloat result(semanticsOf(to));
  result.convertFromAPInt(APInt(64, value), from == NumberFormat::Signed, mode);
  return toBits(result);
}

}  // namespace cudamem::cpu
