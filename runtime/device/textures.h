// Finds what is wrong with a texture or a surface. Plain C++, so that the host's tests can run it.
#pragma once

#include "abi/records.h"
#include "device/table_lookup.h"

namespace cudamem::device {

struct TextureUse {
  uint64_t address = 0;
  uint64_t sizeBytes = 0;  // Zero if there is nothing to judge.
  abi::Bounds bounds{0, 0};
};

// `index` counts only for linear memory. Of any other texture, all is taken to be used.
inline TextureUse useOfBadTexture(const abi::State& state, uint64_t key, int32_t index,
                                  LaunchNumber launch) {
#pragma unroll 1
  for (uint32_t next = state.badTextureCount; next != 0; --next) {
    const abi::BadTexture& texture = at<const abi::BadTexture>(state.badTextures)[next - 1];
    if (texture.key != key || (texture.lastLaunch != 0 && launch.isAtMost(texture.lastLaunch)))
      continue;
    if (texture.elementBytes == 0) return {texture.address, texture.sizeBytes, texture.bounds};
    // Beyond its size, a texture gives zero and reads nothing.
    const uint64_t offsetBytes = static_cast<uint32_t>(index) * texture.elementBytes;
    if (index < 0 || offsetBytes + texture.elementBytes > texture.sizeBytes) break;
    return {texture.address + offsetBytes, texture.elementBytes, texture.bounds};
  }
  return {};
}

}  // namespace cudamem::device
