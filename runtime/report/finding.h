// A finding is a value. Wording it, logging it and merging it with its repeats are separate steps.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abi/records.h"

namespace cudamem::core {

enum class Kind : uint8_t {
  OutOfBounds,
  UseAfterFree,
  NullPointer,
  InvalidAddress,
  Misaligned,
  UninitializedRead,
  DoubleFree,
  InvalidFree,
  Leak,
  InvalidLaunch,
  ApiError,
  Trap,
  Hang,
  DeviceFault,
  UseAfterScope,
  StackOverflow,
};
inline constexpr unsigned kKindCount = 16;
inline constexpr std::array<std::string_view, kKindCount> kKindNames = {
    "out-of-bounds", "use-after-free",     "null-pointer",    "invalid-address",
    "misaligned",    "uninitialized-read", "double-free",     "invalid-free",
    "leak",          "invalid-launch",     "api-error",       "trap",
    "hang",          "device-fault",       "use-after-scope", "stack-overflow"};

struct Frame {
  std::string file;
  std::string function;
  uint32_t line = 0;  // Zero if unknown, like the column.
  uint32_t column = 0;
  bool isSystem = false;  // In a system or toolkit header, or a launch stub.

  auto operator<=>(const Frame&) const = default;
};

// Innermost first.
using Stack = std::vector<Frame>;
using Dim3 = std::array<uint32_t, 3>;

// The buffer or variable that a finding is about.
struct AllocationInfo {
  uint64_t base = 0;
  uint64_t sizeBytes = 0;
  std::string api;   // "cudaMalloc". Empty for a variable.
  std::string name;  // Of a variable or a named pool block.
  Stack allocated;   // For a variable, where it is declared.
  Stack freed;

  bool operator==(const AllocationInfo&) const = default;
};

struct LaunchInfo {
  Stack stack;  // Empty if the launch was not seen.
  Dim3 grid{};
  Dim3 block{};
  uint64_t index = 0;  // Counts from one; zero if unknown.
  uint64_t sharedBytes = 0;

  bool operator==(const LaunchInfo&) const = default;
};

// The buffer and the launch with which a fault was seen.
struct Sighting {
  std::optional<AllocationInfo> allocation;
  std::optional<LaunchInfo> launch;

  bool operator==(const Sighting&) const = default;
};

// Whatever does not apply stays empty.
struct Finding {
  Kind kind = Kind::OutOfBounds;
  Stack stack;  // Of the access or the host call; for a leak, of the allocation.

  std::optional<abi::AccessKind> access;
  std::optional<abi::Space> space;
  std::optional<uint64_t> sizeBytes;
  std::optional<uint64_t> address;  // Its distance from allocation->base is the JSON's `offset`.
  uint32_t alignment = 0;           // What a misaligned access needed.
  std::string operation;            // The call or instruction, if not a plain access: "cudaMemcpy".

  std::string kernel;  // Demangled.
  std::optional<Dim3> block;
  std::optional<Dim3> thread;
  uint64_t count = 1;

  std::optional<AllocationInfo> allocation;
  std::optional<LaunchInfo> launch;
  // Two bugs may go through one line. These have other places than the above, and than each other.
  std::vector<Sighting> others;

  // One sentence, without the kind and without a full stop: "block of 33x33 = 1089 threads; this
  // device allows 1024". Leave it empty for an access, and it is worded from the fields above.
  std::string message;
  std::vector<std::string> notes;  // Further facts and advice, a line each.

  bool operator==(const Finding&) const = default;
};

// The names that JSON and suppression files use, and their inverses.
std::string_view nameOf(Kind kind);
std::string_view nameOf(abi::AccessKind access);
std::string_view nameOf(abi::Space space);
std::optional<Kind> kindNamed(std::string_view name);
std::optional<abi::AccessKind> accessNamed(std::string_view name);
std::optional<abi::Space> spaceNamed(std::string_view name);

// The innermost frame outside system headers, or else the outermost. Null for an empty stack.
const Frame* userFrame(const Stack& stack);

// Equal for two findings if one repeats the other: the same kind, access, stack and kernel.
std::string identityOf(const Finding& finding);

inline constexpr size_t kMostOtherSightings = 16;
// Adds it to `others` if it names a new place and there is room. Returns whether it did.
bool addSighting(Finding& finding, const Sighting& sighting);

}  // namespace cudamem::core
