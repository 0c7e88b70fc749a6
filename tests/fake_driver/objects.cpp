// The fake driver's textures and surfaces, whose handle points to their description. It has no
// tensor maps.

#include "fake_driver.h"

using namespace cudamem::fake;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject handle) {
  return answer(resource, *reinterpret_cast<const CUDA_RESOURCE_DESC*>(handle));
}
CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject handle) {
  return cuTexObjectGetResourceDesc(resource, handle);
}
CUresult cuTensorMapEncodeTiled(CUtensorMap*, CUtensorMapDataType, cuuint32_t, void*,
                                const cuuint64_t*, const cuuint64_t*, const cuuint32_t*,
                                const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  return CUDA_ERROR_NOT_SUPPORTED;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
