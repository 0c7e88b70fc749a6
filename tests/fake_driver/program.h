// Plays a program to libcudamem.so on the fake driver. Each test needs a process of its own, as
// CTest gives it.
#pragma once

#include <cupti.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "abi/entry_points.h"
#include "abi/image.h"
#include "device/verdict.h"
#include "fake_driver.h"
#include "report/finding_json.h"

#define CUDAMEM_QUOTE(name) #name
// A call from checked code, as the pass rewrites it. `real` stands in for the driver's function.
#define CALL_WITH(real, api, ...) \
  cudamem::test::checkedCall<decltype(api)>(CUDAMEM_QUOTE(api), __LINE__, real)(__VA_ARGS__)
#define CALL(api, ...) CALL_WITH(api, api, __VA_ARGS__)

namespace cudamem::test {

inline constexpr abi::HostModule kModule{.version = abi::kVersion, .source = "program.cpp"};

template <class Function>
auto checkedCall(const char* api, uint32_t line, Function* real) {
  static auto& sites = *new std::deque<abi::CallSite>;
  abi::CallSite* site =
      &sites.emplace_back(abi::CallSite{{"/src/program.cpp", "main", line}, api, &kModule});
  return [=]<class... Args>(Args&&... args) {
    auto* chosen =
        reinterpret_cast<Function*>(__cudamem_call_begin(site, reinterpret_cast<void*>(real)));
    return static_cast<CUresult>(__cudamem_call_end(site, chosen(std::forward<Args>(args)...)));
  };
}

// A call from other code, of which only CUPTI tells.
template <class Params, class Real>
CUresult uncheckedCall(CUpti_CallbackId id, Params params, Real real) {
  uint64_t correlation = 0;
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                          .functionName = "",
                          .functionParams = &params,
                          .functionReturnValue = &result,
                          .correlationData = &correlation};
  fake::announce(id, data);
  result = real();
  data.callbackSite = CUPTI_API_EXIT;
  fake::announce(id, data);
  return result;
}

class Program : public testing::Test {
 protected:
  ~Program() override { std::filesystem::remove(log_); }

  void start(const std::string& options = "") {
    setenv("CUDAMEM_OPTIONS",
           ("backend=gpu max_reports=0 exitcode=0 json='" + log_ + "' " + options).c_str(), 1);
    __cudamem_register_module(&kModule);
    context = fake::newContext(0);
    cuCtxPushCurrent(context);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    cuStreamCreate(&otherStream, CU_STREAM_NON_BLOCKING);
  }

  static CUdeviceptr allocate(size_t sizeBytes) {
    CUdeviceptr address = 0;
    EXPECT_EQ(CALL(cuMemAlloc, &address, sizeBytes), CUDA_SUCCESS);
    return address;
  }

  static CUfunction kernelIn(CUcontext where) { return &where->owner->module.functions.at("fill"); }

  // The bounds that the last launch got for its pointer.
  static abi::Bounds lastBounds() {
    const std::vector<uint64_t>& extra = fake::state().launches.back().extra;
    return {extra.at(2), extra.at(3)};
  }

  static abi::Bounds launch(CUdeviceptr root, CUstream where = nullptr) {
    void* params[] = {&root};
    EXPECT_EQ(CALL(cuLaunchKernel, kernelIn(fake::streamOf(where).context), 1, 1, 1, 32, 1, 1, 0,
                   where, params, nullptr),
              CUDA_SUCCESS);
    return lastBounds();
  }

  static bool isFreed(abi::Bounds bounds) {
    return bounds.size == 0 && abi::stateOf(bounds) == abi::RootState::Freed;
  }

  static abi::State& stateIn(CUcontext where) {
    return **reinterpret_cast<abi::State**>(
        where->owner->module.globals.at(abi::kStateSymbol).data());
  }

  // What a graph's kernel in that context finds for a pointer that it loads.
  static abi::Entry entryIn(CUcontext where, CUdeviceptr root) {
    const abi::State& state = stateIn(where);
    return device::ownerFor(device::findNeighbours(state.directory, root), root,
                            {0, state.oldestLaunch});
  }

  // The kinds of the findings since the last call.
  std::string takeFindings() {
    std::string kinds;
    std::ifstream file(log_);
    size_t count = 0;
    for (std::string line; std::getline(file, line);) {
      if (++count > taken_) kinds += core::nameOf((last = core::fromJsonLine(line)).kind);
    }
    taken_ = count;
    return kinds;
  }

  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUstream otherStream = nullptr;
  core::Finding last;

 private:
  const std::string log_ = testing::TempDir() + "cudamem_fake_" + std::to_string(getpid());
  size_t taken_ = 0;
};

}  // namespace cudamem::test
