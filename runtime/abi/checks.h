// How the pass describes an access to the device library.
#pragma once

#include <cstdint>

#include "abi/records.h"

namespace cudamem::abi {

enum AccessFlag : uint8_t {
  // A 32-bit word that stands in for a byte or a half: it need only overlap its buffer.
  kEnclosingWord = 1 << 0,
  // May read what nothing wrote: a library's speculative load, or a piece of a struct copy.
  kMayBeUnwritten = 1 << 1,
  // An atomic through a generic address that may be local. The hardware has none for local memory.
  kNeedsSharedOrGlobal = 1 << 2,
};

// One constant operand, since every register that a cold call needs is taken from the hot path.
class AccessTraits {
 public:
  constexpr explicit AccessTraits(uint32_t bits) : bits_(bits) {}
  constexpr AccessTraits(AccessKind kind, unsigned alignmentLog2, uint8_t flags)
      : bits_(static_cast<uint32_t>(kind) | alignmentLog2 << 2 | uint32_t{flags} << 6) {}

  [[nodiscard]] constexpr uint32_t bits() const { return bits_; }
  [[nodiscard]] constexpr AccessKind kind() const { return static_cast<AccessKind>(bits_ & 3); }
  [[nodiscard]] constexpr uint32_t alignment() const { return 1U << (bits_ >> 2 & 15); }
  [[nodiscard]] constexpr bool has(AccessFlag flag) const { return (bits_ >> 6 & flag) != 0; }

 private:
  uint32_t bits_;
};

struct NamedBounds {
  uint64_t base;
  uint64_t size;
  Handle variable;
};

// A checked function lists on its stack the on-chip variables whose addresses it lets go of: this,
// then NamedBounds[count].
struct ScopeHeader {
  uint64_t outer;  // The nearest caller's list, or zero.
  uint64_t count;
  NamedBounds ended;  // Spans the local variables in the lists of callees that have returned.
};
// Set in the size of a listed variable while it is out of scope.
inline constexpr uint64_t kOutOfScope = uint64_t{1} << 63;

// A faulty tensor copy gets this first coordinate, so that it reads zeros or writes nothing, and
// still tells its barrier.
inline constexpr uint32_t kCoordinateOutside = 0x7ffffe00;

// How deep a thread has recursed: the calls above the bytes that their frames take at least.
using Depth = uint64_t;
constexpr Depth makeDepth(uint32_t calls, uint32_t bytes) { return uint64_t{calls} << 32 | bytes; }
constexpr uint32_t callsOf(Depth depth) { return depth >> 32; }
constexpr uint32_t bytesOf(Depth depth) { return static_cast<uint32_t>(depth); }

// Set in a count of faults if the thread was then stopped.
inline constexpr uint32_t kThreadStopped = 1U << 31;

}  // namespace cudamem::abi
