// Sets of a warp's lanes, as bit masks.
#pragma once

#include <bit>
#include <cstdint>

namespace cudamem::cpu {

constexpr uint32_t laneBit(uint32_t lane) { return uint32_t{1} << lane; }

// In rising order.
template <class Visit>
void forEachLane(uint32_t lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<uint32_t>(std::countr_zero(lanes)));
}

template <class Test>
uint32_t lanesWhere(uint32_t lanes, Test test) {
  uint32_t found = 0;
  forEachLane(lanes, [&](uint32_t lane) { found |= test(lane) ? laneBit(lane) : 0; });
  return found;
}

}  // namespace cudamem::cpu
