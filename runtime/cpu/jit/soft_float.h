// Floating point that host IR cannot express: directed rounding, and 16-bit formats. Compiled
// device code calls these, so values travel as their bits.
#pragma once

#include <cstdint>

namespace cudamem::cpu {

enum class Rounding : uint32_t { Nearest, Zero, Down, Up };
enum class NumberFormat : uint32_t { Half, BFloat, Single, Double, Signed, Unsigned };
enum class Arithmetic : uint32_t { Add, Subtract, Multiply, Divide, SquareRoot, MultiplyAdd };

// The 16-bit formats have only MultiplyAdd. The rest are exact when done in single precision.
uint64_t roundedArithmetic(Arithmetic operation, NumberFormat format, Rounding rounding, uint64_t a,
                           uint64_t b, uint64_t c);

// From Double or a 64-bit integer to a floating-point format.
uint64_t roundedConversion(NumberFormat from, NumberFormat to, Rounding rounding, uint64_t value);

}  // namespace cudamem::cpu
