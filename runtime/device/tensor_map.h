// Reads a tiled tensor map. Plain C++, since the host does so too.
//
// CUDA calls the layout opaque. This is where ptxas has `tensormap.replace` put each field, and the
// runtime trusts it only if the driver's own encoding agrees: see abi::kKnowsTensorMaps.
#pragma once

#include <cstdint>

namespace cudamem::device {

inline constexpr unsigned kTensorRanks = 5;

struct TensorMap {
  uint32_t words[15];

  [[nodiscard]] uint64_t address() const { return uint64_t{words[1]} << 32 | words[0]; }
  [[nodiscard]] unsigned rank() const { return (words[2] >> 4 & 7) + 1; }
  [[nodiscard]] uint64_t extent(unsigned axis) const { return uint64_t{words[8 + axis]} + 1; }
  [[nodiscard]] uint32_t box(unsigned axis) const {
    return (axis == 0 ? words[13] >> 24 : words[14] >> 8 * (axis - 1) & 0xff) + 1;
  }

  // Zero for a map that we cannot follow: interleaved, with steps, or of elements below a byte.
  [[nodiscard]] uint32_t elementBytes() const {
    constexpr uint64_t kBytesOfType = 0x0004428442884421;
    const uint32_t steps = words[13] & ((1U << 3 * rank()) - 1);
    const bool isPlain = (words[2] >> 11 & 3) == 0 && steps == 0 && rank() <= kTensorRanks;
    return isPlain ? kBytesOfType >> 4 * (words[2] >> 7 & 15) & 15 : 0;
  }

  [[nodiscard]] uint64_t strideBytes(unsigned axis) const {
    if (axis == 0) return elementBytes();
    return (uint64_t{words[7] >> 4 * (axis - 1) & 15} << 32 | words[2 + axis]) << 4;
  }

  // What one copy takes in shared memory, at least.
  [[nodiscard]] uint64_t boxBytes() const {
    // The lengths less one of the outer axes, with zeros for those that it lacks.
    const auto outer = static_cast<uint32_t>(words[14] & ((uint64_t{1} << 8 * (rank() - 1)) - 1));
    uint32_t rows = 1;
#pragma unroll
    for (unsigned axis = 1; axis < kTensorRanks; ++axis)
      rows *= (outer >> 8 * (axis - 1) & 0xff) + 1;
    return uint64_t{elementBytes() * box(0)} * rows;
  }

  // How far any copy can reach from its address.
  [[nodiscard]] unsigned __int128 spanBytes() const {
    unsigned __int128 bytes = elementBytes();
    for (unsigned axis = 0; axis < rank() && bytes != 0; ++axis)
      bytes += static_cast<unsigned __int128>(extent(axis) - 1) * strideBytes(axis);
    return bytes;
  }
};

struct TileRow {
  uint64_t address = 0;
  uint64_t sizeBytes = 0;  // Zero if the copy touches no memory, or we cannot tell.
};

// The last row that a copy at these coordinates touches, once it is clipped to the map's extents.
// No stride is negative, so no other row reaches further.
inline TileRow lastRowOf(const TensorMap& map, const int32_t (&at)[kTensorRanks]) {
  TileRow row{map.address(), 0};
#pragma unroll
  for (unsigned axis = 0; axis < kTensorRanks; ++axis) {
    if (axis >= map.rank()) break;
    const auto extent = static_cast<int64_t>(map.extent(axis));
    const int64_t begin = at[axis] > 0 ? at[axis] : 0;
    const int64_t unclipped = int64_t{at[axis]} + map.box(axis);
    const int64_t end = unclipped < extent ? unclipped : extent;
    if (begin >= end) return {};
    row.address += static_cast<uint64_t>(axis == 0 ? begin : end - 1) * map.strideBytes(axis);
    if (axis == 0) row.sizeBytes = static_cast<uint64_t>(end - begin) * map.elementBytes();
  }
  return row;
}

}  // namespace cudamem::device
