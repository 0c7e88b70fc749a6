// The fixture whose rows drive each function of the driver that we intercept.
#pragma once

#include <algorithm>
#include <functional>

#define __SANITIZE_CUDAMEM__ 1  // NOLINT(bugprone-reserved-identifier)
#include "device/textures.h"
#include "include/cudamem.h"
#include "program.h"

namespace cudamem::test {

inline constexpr size_t kBytes = 1024;
inline constexpr size_t kPageBytes = size_t{2} << 20;

// Stands in for a function whose work does not matter here.
template <class Function>
struct Accepts;
template <class... Args>
struct Accepts<CUresult(Args...)> {
  static CUresult call(Args... /*args*/) { return CUDA_SUCCESS; }
};
#define ACCEPTED(api, ...) CALL_WITH(Accepts<decltype(api)>::call, api, __VA_ARGS__)

// For an older version, which cuda.h no longer declares.
template <class... Args>
void acceptedAs(const char* symbol, Args... args) {
  checkedCall(symbol, __LINE__, Accepts<CUresult(Args...)>::call)(args...);
}

// The same, but like the driver it refuses arguments that have been made null.
template <class Function>
struct Compares;
template <class... Args>
struct Compares<CUresult(Args...)> {
  static inline std::tuple<Args...> written;
  static CUresult call(Args... args) {
    const auto isSame = [](const auto& one, const auto& other) {
      if constexpr (requires { one == other; }) return one == other;
      return true;
    };
    const auto areSame = [&](const Args&... originals) { return (isSame(originals, args) && ...); };
    return std::apply(areSame, written) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  }
};
#define COMPARED(api, ...)                           \
  (Compares<decltype(api)>::written = {__VA_ARGS__}, \
   CALL_WITH(Compares<decltype(api)>::call, api, __VA_ARGS__))

class Handlers : public Program {
 public:
  struct Row {
    const char* symbol;
    std::function<void()> check;
  };
#define ROW(api, ...)                        \
  Row {                                      \
    CUDAMEM_QUOTE(api), [&] { __VA_ARGS__; } \
  }

  void SetUp() override {
    start();
    to = allocate(kBytes);
    from = allocate(2 * kBytes);
    kernel = kernelIn(context);
    full = &context->module.functions.at("fill__cudamem_full_ab");
  }

  std::vector<Row> allocationRows();
  std::vector<Row> copyRows();
  std::vector<Row> launchRows();
  std::vector<Row> graphRows();
  std::vector<Row> waitRows();
  std::vector<Row> queryRows();
  std::vector<Row> lifetimeRows();
  std::vector<Row> imageRows();
  std::vector<Row> textureRows();

  // What a graph's kernel would make of it.
  std::string faultOfFetch(uint64_t key, int32_t index) {
    launch(to);
    ACCEPTED(cuGraphLaunch, exec, stream);
    const auto [address, sizeBytes, bounds] =
        device::useOfBadTexture(stateIn(context), key, index, {});
    if (sizeBytes == 0 ||
        device::fits({address, sizeBytes, abi::AccessTraits(0)}, bounds.base, bounds.size))
      return "";
    return isFreed(bounds) ? "freed" : "outside";
  }

  CUgraphExec instantiateKernel() {
    const CUDA_KERNEL_NODE_PARAMS wanted{kernel, 1, 1, 1, 32, 1, 1, 0, params};
    CUgraphNode node = nullptr;
    CUgraphExec made = nullptr;
    graph = {};
    CALL(cuGraphAddKernelNode, &node, &graph, nullptr, 0, &wanted);
    CALL(cuGraphInstantiateWithFlags, &made, &graph, 0);
    return made;
  }

  [[gnu::noinline]] void instantiateCopyOfLocal() {
    int local = 0;
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    ACCEPTED(cuMemcpyHtoDAsync, to, &local, sizeof local, stream);
    cuStreamEndCapture(stream, nullptr);
    graph = {{{CU_GRAPH_NODE_TYPE_MEMCPY, reinterpret_cast<CUdeviceptr>(&local)}}};
    ACCEPTED(cuGraphInstantiateWithFlags, &exec, &graph, 0);
  }

  void check(const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      SCOPED_TRACE(row.symbol);
      row.check();
      EXPECT_EQ(takeFindings(), "");
    }
  }

  CUdeviceptr to = 0;
  CUdeviceptr from = 0;
  CUdeviceptr got = 0;
  void** gotHost = reinterpret_cast<void**>(&got);
  size_t bytes = 0;
  int number = 0;
  std::array<char, 2 * kBytes> host{};
  CUfunction kernel = nullptr;
  CUfunction full = nullptr;
  void* params[1] = {&to};
  CUevent event = reinterpret_cast<CUevent>(&number);
  CUmemoryPool pool = fake::defaultPool(0);
  CUgraph_st graph;
  CUgraphExec exec = nullptr;
};

}  // namespace cudamem::test
