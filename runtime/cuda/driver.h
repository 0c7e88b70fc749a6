// CUDA's driver, loaded at run time so that a checked program also starts on a machine without one.
#pragma once

#include <cuda.h>

#include <string>

namespace cudamem::cuda {

// cuda.h turns most of these names into versioned ones, here and where they are used.
#define CUDAMEM_DRIVER_FUNCTIONS(X)              \
  X(cuCtxFromGreenCtx)                           \
  X(cuCtxGetCurrent)                             \
  X(cuCtxGetDevice)                              \
  X(cuCtxGetId)                                  \
  X(cuCtxGetLimit)                               \
  X(cuCtxPopCurrent)                             \
  X(cuCtxPushCurrent)                            \
  X(cuCtxSynchronize)                            \
  X(cuCtxRecordEvent)                            \
  X(cuCtxSetLimit)                               \
  X(cuDeviceGetAttribute)                        \
  X(cuDeviceGetCount)                            \
  X(cuDeviceGetDefaultMemPool)                   \
  X(cuDeviceGetMemPool)                          \
  X(cuDeviceTotalMem)                            \
  X(cuDriverGetVersion)                          \
  X(cuEventCreate)                               \
  X(cuEventQuery)                                \
  X(cuEventRecord)                               \
  X(cuFuncGetAttribute)                          \
  X(cuFuncGetModule)                             \
  X(cuFuncGetName)                               \
  X(cuFuncGetParamInfo)                          \
  X(cuFuncLoad)                                  \
  X(cuFuncSetAttribute)                          \
  X(cuGetErrorName)                              \
  X(cuGetErrorString)                            \
  X(cuGraphChildGraphNodeGetGraph)               \
  X(cuGraphDestroy)                              \
  X(cuGraphExecKernelNodeSetParams)              \
  X(cuGraphGetEdges)                             \
  X(cuGraphGetNodes)                             \
  X(cuGraphKernelNodeGetAttribute)               \
  X(cuGraphKernelNodeGetParams)                  \
  X(cuGraphKernelNodeSetParams)                  \
  X(cuGraphMemAllocNodeGetParams)                \
  X(cuGraphMemFreeNodeGetParams)                 \
  X(cuGraphMemcpyNodeGetParams)                  \
  X(cuGraphNodeGetType)                          \
  X(cuInit)                                      \
  X(cuKernelGetFunction)                         \
  X(cuKernelGetLibrary)                          \
  X(cuLaunchKernel)                              \
  X(cuLibraryGetKernel)                          \
  X(cuMemAddressFree)                            \
  X(cuMemAddressReserve)                         \
  X(cuMemAlloc)                                  \
  X(cuMemFree)                                   \
  X(cuMemFreeAsync)                              \
  X(cuMemFreeHost)                               \
  X(cuMemGetInfo)                                \
  X(cuMemHostGetDevicePointer)                   \
  X(cuMemHostRegister)                           \
  X(cuMemcpyDtoDAsync)                           \
  X(cuMemcpyDtoHAsync)                           \
  X(cuMemcpyHtoDAsync)                           \
  X(cuMemsetD2D8Async)                           \
  X(cuMemsetD8Async)                             \
  X(cuModuleEnumerateFunctions)                  \
  X(cuModuleGetFunctionCount)                    \
  X(cuModuleGetFunction)                         \
  X(cuModuleGetGlobal)                           \
  X(cuModuleLoadData)                            \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
  X(cuPointerGetAttributes)                      \
  X(cuStreamCreate)                              \
  X(cuStreamDestroy)                             \
  X(cuStreamGetCaptureInfo)                      \
  X(cuStreamGetCtx_v2)                           \
  X(cuStreamGetFlags)                            \
  X(cuStreamGetId)                               \
  X(cuStreamIsCapturing)                         \
  X(cuStreamQuery)                               \
  X(cuStreamSynchronize)                         \
  X(cuStreamWaitEvent)                           \
  X(cuStreamWriteValue64)                        \
  X(cuSurfObjectGetResourceDesc)                 \
  X(cuTensorMapEncodeTiled)                      \
  X(cuTexObjectGetResourceDesc)                  \
  X(cuThreadExchangeStreamCaptureMode)

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CUDAMEM_DECLARE(name) decltype(&::name) name = nullptr;
  CUDAMEM_DRIVER_FUNCTIONS(CUDAMEM_DECLARE)
#undef CUDAMEM_DECLARE
  bool hasNodeGetParams = false;  // A function that is newer than our headers.
};

// Loads the library without initialising CUDA. Gives null, and says why in `problem`, if it is
// missing or too old.
const Driver* loadDriver(std::string& problem);

// Lets the calling thread make calls that another stream's capture would otherwise forbid.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) { exchange(); }
  ~RelaxedCapture() { exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  void exchange() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace cudamem::cuda
