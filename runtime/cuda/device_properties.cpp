#include "cuda/device_properties.h"

namespace cudamem::cuda {

core::DeviceProperties readProperties(const Driver& driver) {
  CUdevice device = 0;
  driver.cuCtxGetDevice(&device);
  const auto get = [&](CUdevice_attribute attribute) {
    int value = 0;
    driver.cuDeviceGetAttribute(&value, attribute, device);
    return static_cast<uint32_t>(value);
  };
  size_t memoryBytes = 0;
  driver.cuDeviceTotalMem(&memoryBytes, device);
  return {
      .ordinal = device,
      .memoryBytes = memoryBytes,
      .readsPageableMemory = get(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0,
      .multiprocessors = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .threadsPerMultiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      .maxThreadsPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .maxBlock = {get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                   get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                   get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
      .maxGrid = {get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X), get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                  get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .registersPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
      .sharedBytesPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
      .sharedBytesWithOptIn = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .computeCapability = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)};
}

}  // namespace cudamem::cuda
