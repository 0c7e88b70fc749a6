// The state of a stand-in for libcuda.so.1, with two devices. It runs no kernel. It keeps the rules
// that CUDA documents for contexts, captures and memory, and answers with the documented errors.
#pragma once

#include <cuda.h>
#include <cupti_callbacks.h>

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

// The driver's handles point to these.
// NOLINTBEGIN(readability-identifier-naming)
struct CUmod_st;

struct CUfunc_st {
  std::string name;
  CUmod_st* module = nullptr;
  std::map<CUfunction_attribute, int> attributes;
};

// A context's own has one kernel, fill(int* out), whose checked variant reads the allocation table.
// One that is loaded has any kernel that is asked for, with one pointer for its parameters.
struct CUmod_st {
  enum class Origin { BuiltIn, Program, Rewriter } origin = Origin::BuiltIn;
  std::map<std::string, CUfunc_st> functions;
  std::map<std::string, std::vector<std::byte>> globals;
};

struct CUstream_st {
  CUctx_st* context = nullptr;
  unsigned long long id = 0;
  unsigned flags = CU_STREAM_NON_BLOCKING;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  bool isBusy = false;
};

struct CUctx_st {
  unsigned long long id = 0;
  CUdevice device = 0;
  CUctx_st* owner = this;  // For a green context, the primary one.
  bool isDestroyed = false;
  std::set<CUctx_st*> peers;
  std::map<CUlimit, size_t> limits{{CU_LIMIT_STACK_SIZE, 1024}};
  CUstream_st legacy;
  CUmod_st module;
};

struct CUgraphNode_st {
  CUgraphNodeType type;
  CUdeviceptr address = 0;
  size_t sizeBytes = 0;
  CUgraph_st* child = nullptr;
  CUDA_KERNEL_NODE_PARAMS kernel{};
  uint64_t argument = 0;
  void* params[1] = {};
  size_t packedBytes = sizeof argument;
  void* extra[5] = {};
  const CUgraphNode_st* original = nullptr;  // In an executable graph.
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};
// NOLINTEND(readability-identifier-naming)

#pragma GCC visibility push(default)
namespace cudamem::fake {

template <class Out, class Value>
CUresult answer(Out* out, Value value) {
  if (out != nullptr) *out = static_cast<Out>(value);
  return CUDA_SUCCESS;
}

struct Allocation {
  size_t sizeBytes = 0;
  CUmemorytype type = CU_MEMORYTYPE_DEVICE;
  CUcontext context = nullptr;  // Null for a pool's memory and a mapping.
  CUmemoryPool pool = nullptr;
  bool isManaged = false;
  unsigned long long id = 0;
};

struct Launch {
  std::string kernel;
  CUcontext context = nullptr;
  std::vector<uint64_t> extra;  // What the checked variant got behind the program's parameter.
};

struct State {
  std::recursive_mutex mutex;
  std::deque<CUctx_st> contexts;
  std::deque<CUstream_st> streams;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<CUdeviceptr, size_t> reservations;
  size_t freeBytes = size_t{8} << 30;
  bool areAllQueuesBlocked = false;  // By kernels that wait for the host.
  int blockedWaits = 0;              // Waits that would never have ended.
  std::vector<Launch> launches;

  CUpti_CallbackFunc subscriber = nullptr;
  std::set<CUpti_CallbackId> enabledCallbacks;
};

State& state();

// Neither becomes current.
CUcontext newContext(CUdevice device);
CUcontext newGreenContext(CUcontext primary);
CUmemoryPool defaultPool(CUdevice device);

CUresult allocate(CUdeviceptr* out, Allocation allocation);
// Prints what ran, if its module was loaded.
void noteRun(CUfunction function, void** params);
CUstream_st& streamOf(CUstream handle);
// Tells CUPTI's subscriber of a call, if it has asked.
void announce(CUpti_CallbackId id, const CUpti_CallbackData& data);

}  // namespace cudamem::fake
#pragma GCC visibility pop
