// Reads the arguments of CUDA's functions, in each of the forms in which they come.
#pragma once

#include <cuda.h>
#include <vector_types.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <type_traits>

#include "proof/proof.h"

namespace cudamem::cuda {

// The two APIs spell an address as a pointer and as an integer.
template <class Pointer>
uint64_t toAddress(Pointer pointer) {
  if constexpr (std::is_pointer_v<Pointer>) {
    return reinterpret_cast<uintptr_t>(pointer);
  } else {
    return pointer;
  }
}

template <class Pointer>
Pointer fromAddress(uint64_t address) {
  if constexpr (std::is_pointer_v<Pointer>) {
    return reinterpret_cast<Pointer>(address);
  } else {
    return address;
  }
}

inline proof::LaunchShape shapeOf(dim3 grid, dim3 block, size_t sharedBytes) {
  return {
      {grid.x, grid.y, grid.z},
      {block.x, block.y, block.z},
      static_cast<uint32_t>(std::min<size_t>(sharedBytes, std::numeric_limits<uint32_t>::max()))};
}

// For the driver's structures, which all name these fields alike.
template <class Config>
proof::LaunchShape shapeOf(const Config& config) {
  return {{config.gridDimX, config.gridDimY, config.gridDimZ},
          {config.blockDimX, config.blockDimY, config.blockDimZ},
          config.sharedMemBytes};
}

// The parameter buffer in a launch's `extra` list.
inline std::span<std::byte> packedParamsIn(void** extra) {
  std::byte* buffer = nullptr;
  size_t sizeBytes = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<std::byte*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1] != nullptr) {
      sizeBytes = *static_cast<size_t*>(extra[1]);
    }
  }
  return {buffer, buffer != nullptr ? sizeBytes : 0};
}

template <class Handle>
Handle handleAs(const void* handle) {
  return static_cast<Handle>(const_cast<void*>(handle));
}

}  // namespace cudamem::cuda
