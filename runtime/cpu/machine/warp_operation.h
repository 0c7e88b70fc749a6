// The results of the instructions in which the lanes of a warp exchange values.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/machine/kernel_code.h"

namespace cudamem::cpu {

enum class WarpOperation : uint32_t {
  Sync,
  ShuffleUp,
  ShuffleDown,
  ShuffleButterfly,
  ShuffleIndex,
  All,
  Any,
  Uniform,
  Ballot,
  MatchAny,
  MatchAll,
  Elect,
  Add,
  Min,
  Max,
  And,
  Or,
  Xor,
};

struct WarpRequest {
  WarpOperation operation;
  uint32_t mask;
  uint64_t value;        // For Min and Max, extended to 64 bits according to its sign.
  uint32_t laneOperand;  // A shuffle's last two operands, as in PTX.
  uint32_t clampOperand;
};

// A result is a 32-bit value, and this bit if the instruction's predicate is true.
inline constexpr uint64_t kPredicateBit = uint64_t{1} << 32;

// Sets the result of each lane in `group`.
void completeWarpOperation(uint32_t group, std::span<const WarpRequest, kWarpLanes> requests,
                           std::span<uint64_t, kWarpLanes> results);

}  // namespace cudamem::cpu
