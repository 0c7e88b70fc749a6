#include "cuda/memory_objects.h"

#include <array>
#include <cstring>

#include "cuda/arguments.h"
#include "device/tensor_map.h"

namespace cudamem::cuda {
namespace {

bool readsBack(const Driver& driver, uint64_t address, CUtensorMapDataType type,
               uint32_t elementBytes) {
  static constexpr std::array<cuuint64_t, 5> kExtents{112, 7, 5, 3, 9};
  static constexpr std::array<cuuint64_t, 4> kStrides{1024, 8192, 1 << 20, uint64_t{1} << 37};
  static constexpr std::array<cuuint32_t, 5> kBox{16, 4, 3, 2, 5};
  static constexpr std::array<cuuint32_t, 5> kSteps{1, 1, 1, 1, 1};
  CUtensorMap encoded{};
  if (driver.cuTensorMapEncodeTiled(&encoded, type, kExtents.size(), fromAddress<void*>(address),
                                    kExtents.data(), kStrides.data(), kBox.data(), kSteps.data(),
                                    CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                    CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS) {
    return false;
  }
  device::TensorMap map{};
  std::memcpy(&map, &encoded, sizeof map);
  bool agrees = map.address() == address && map.rank() == kExtents.size();
  for (unsigned axis = 0; axis < kExtents.size(); ++axis) {
    agrees &= map.extent(axis) == kExtents[axis] && map.box(axis) == kBox[axis] &&
              map.strideBytes(axis) == (axis == 0 ? elementBytes : kStrides[axis - 1]);
  }
  return agrees;
}

// Zero for a packed or planar format.
uint64_t bytesOf(CUarray_format format, unsigned channels) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
      return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
      return uint64_t{2} * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return uint64_t{4} * channels;
    default:
      return 0;
  }
}

}  // namespace

bool hasKnownTensorMaps(const Driver& driver, uint64_t address) {
  // By CUtensorMapDataType.
  static constexpr std::array<uint32_t, 13> kElementBytes{1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  for (size_t type = 0; type < kElementBytes.size(); ++type) {
    if (!readsBack(driver, address, static_cast<CUtensorMapDataType>(type), kElementBytes[type]))
      return false;
  }
  return true;
}

std::optional<core::TextureMemory> describeTexture(const Driver& driver, uint64_t key) {
  CUDA_RESOURCE_DESC resource{};
  const CUresult result =
      (key & abi::kSurfaceKey) != 0
          ? driver.cuSurfObjectGetResourceDesc(&resource, key & ~abi::kSurfaceKey)
          : driver.cuTexObjectGetResourceDesc(&resource, key);
  if (result != CUDA_SUCCESS) return std::nullopt;
  switch (resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY:
      return core::TextureMemory{resource.res.array.hArray};
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
      return core::TextureMemory{resource.res.mipmap.hMipmappedArray};
    case CU_RESOURCE_TYPE_LINEAR: {
      const auto& linear = resource.res.linear;
      const uint64_t elementBytes = bytesOf(linear.format, linear.numChannels);
      return core::TextureMemory{nullptr, linear.devPtr, elementBytes != 0 ? linear.sizeInBytes : 1,
                                 elementBytes};
    }
    case CU_RESOURCE_TYPE_PITCH2D: {
      const auto& rows = resource.res.pitch2D;
      const uint64_t rowBytes = rows.width * bytesOf(rows.format, rows.numChannels);
      return core::TextureMemory{
          nullptr, rows.devPtr,
          rowBytes != 0 ? (rows.height - 1) * rows.pitchInBytes + rowBytes : 1};
    }
  }
  return std::nullopt;
}

}  // namespace cudamem::cuda
