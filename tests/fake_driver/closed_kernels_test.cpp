// Kernels without checks, which a library launches for checked code.

#include <cstring>
#include <functional>

#include "abi/python.h"
#include "core/state/guards.h"
#include "program.h"

namespace cudamem::test {
namespace {

class ClosedKernels : public Program {
 protected:
  void start(const std::string& options = "") {
    Program::start(options);
    CUmodule module = nullptr;
    cuModuleLoad(&module, "");
    cuModuleGetFunction(&closed, module, "closed");
  }

  // The kernel takes `pointer`, and does `work`.
  void callLibrary(CUdeviceptr pointer, const std::function<void()>& work, uint32_t line = 7,
                   unsigned blocks = 1) {
    static std::function<void()> launchIt;
    void* params[] = {&pointer};
    launchIt = [&] {
      uncheckedCall(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                    cuLaunchKernel_params{closed, blocks, 1, 1, 32, 1, 1, 0, stream, params}, [&] {
                      work();
                      return CUDA_SUCCESS;
                    });
    };
    checkedCall<int()>("cufftExecR2C", line, [] { return launchIt(), 0; })();
  }

  // The findings of a launch that writes a zero at `pointer + offset`.
  std::string afterWriteAt(CUdeviceptr pointer, int64_t offset, uint32_t line, char value = 0) {
    callLibrary(pointer, [&] { *reinterpret_cast<char*>(pointer + offset) = value; }, line);
    CALL(cuCtxSynchronize);
    return takeFindings();
  }

  static CUdeviceptr tensorAt(CUdeviceptr base, size_t sizeBytes) {
    __cudamem_python_mark("CuPy", reinterpret_cast<void*>(base), sizeBytes);
    return base;
  }

  CUfunction closed = nullptr;
};

TEST_F(ClosedKernels, AWriteBesideABufferIsFoundAtTheLibrarysCall) {
  start();
  allocate(100);
  const CUdeviceptr block = allocate(100);
  EXPECT_EQ(afterWriteAt(block, 0, 1), "");
  EXPECT_EQ(afterWriteAt(block, 99, 2), "");
  for (const auto& [offset, line] : {std::pair(100, 3U), {1000, 4U}, {-1, 5U}}) {
    ASSERT_EQ(afterWriteAt(block, offset, line), "out-of-bounds");
    EXPECT_EQ(last.address, block + offset);
    EXPECT_EQ(last.access, abi::AccessKind::Write);
    EXPECT_EQ(last.allocation.value_or(core::AllocationInfo()).base, block);
    EXPECT_EQ(last.launch.value_or(core::LaunchInfo()).stack.at(0).line, line);
  }
  EXPECT_EQ(afterWriteAt(block, 0, 6), "");
}

TEST_F(ClosedKernels, LaunchesAreHeardOfUntilLibrariesHaveBeenQuietForAWhile) {
  start();
  const auto areHeardAfter = [&](unsigned launches) {
    while (launches-- != 0) {
      uncheckedCall(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, cuLaunchKernel_params{},
                    [] { return CUDA_SUCCESS; });
    }
    return fake::state().enabledCallbacks.contains(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  };
  const CUdeviceptr block = allocate(100);
  EXPECT_FALSE(areHeardAfter(0));
  for (const uint32_t line : {1, 2}) {
    EXPECT_EQ(afterWriteAt(block, 100, line), "out-of-bounds");
    EXPECT_TRUE(areHeardAfter(15));
    EXPECT_FALSE(areHeardAfter(1));
  }
}

TEST_F(ClosedKernels, TheGapOfAStreamOrderedNeighbourIsLeftAlone) {
  start();
  CUdeviceptr block = 0;
  for (CUstream owner : {otherStream, stream}) CALL(cuMemAllocAsync, &block, 100, owner);
  EXPECT_EQ(afterWriteAt(block, -1, 1, 'x'), "");
  EXPECT_EQ(afterWriteAt(block, 100, 2, 'x'), "out-of-bounds");
}

TEST_F(ClosedKernels, AFreedBufferIsFoundAsAnArgumentOrByAWrite) {
  start();
  const CUdeviceptr block = allocate(100);
  CALL(cuMemFree, block);
  callLibrary(block + 8, [] {});
  CALL(cuCtxSynchronize);
  EXPECT_EQ(takeFindings(), "");
  EXPECT_EQ(afterWriteAt(block + 8, 4, 1, 'x'), "use-after-free");
  callLibrary(block, [] {}, 2);
  EXPECT_EQ(takeFindings(), "use-after-free");
  EXPECT_THAT(last.message, testing::HasSubstr("argument 1"));
}

TEST_F(ClosedKernels, ATensorIsGuardedUpToTheNextOneWithoutAPattern) {
  start();
  const CUdeviceptr pool = allocate(8192);
  std::memset(reinterpret_cast<void*>(pool), 'p', 8192);
  const CUdeviceptr first = tensorAt(pool, 100);
  const CUdeviceptr second = tensorAt(pool + 512, 512);
  EXPECT_EQ(afterWriteAt(first, 512, 1), "");
  EXPECT_EQ(std::string(reinterpret_cast<char*>(pool), 512), std::string(512, 'p'));
  EXPECT_EQ(afterWriteAt(first, 100, 2), "out-of-bounds");
  EXPECT_EQ(afterWriteAt(second, 600, 3), "out-of-bounds");
}

TEST_F(ClosedKernels, WhatAnotherStreamMayHaveWrittenIsNoFinding) {
  start();
  const CUdeviceptr pool = allocate(8192);
  const CUdeviceptr tensor = tensorAt(pool, 512);
  launch(pool, otherStream);
  EXPECT_EQ(afterWriteAt(tensor, 512, 1, 'a'), "");

  fake::state().areAllQueuesBlocked = true;
  callLibrary(tensor, [&] { *reinterpret_cast<char*>(pool + 512) = 'b'; });
  CALL(cuMemsetD8Async, tensorAt(pool + 512, 8), 'b', 8, otherStream);
  fake::state().areAllQueuesBlocked = false;
  CALL(cuCtxSynchronize);
  EXPECT_EQ(takeFindings(), "");
}

TEST_F(ClosedKernels, RepeatsAreSampledAndANewShapeIsNot) {
  start();
  const CUdeviceptr block = allocate(100);
  char& behind = *reinterpret_cast<char*>(block + 100);
  const auto isGuarded = [&](unsigned blocks) {
    bool hasPattern = false;
    behind = 0;
    callLibrary(block, [&] { hasPattern = behind != 0; }, 7, blocks);
    return hasPattern;
  };
  const auto begun = std::chrono::steady_clock::now();
  int guarded = 0;
  for (int round = 0; round < 1000; ++round) guarded += isGuarded(1) ? 1 : 0;
  EXPECT_GE(guarded, core::Guards::kBurst);
  EXPECT_LE(guarded, core::Guards::kBurst + 1 +
                         (std::chrono::steady_clock::now() - begun) / core::Guards::kInterval);
  for (unsigned blocks = 2; blocks < 100; ++blocks) EXPECT_TRUE(isGuarded(blocks));
}

TEST_F(ClosedKernels, AreForgottenWithALibraryThatTheirFunctionDoesNotName) {
  start();
  const CUdeviceptr block = allocate(100);
  callLibrary(block, [] {});
  int library = 0;
  CALL_WITH([](CUlibrary) { return CUDA_SUCCESS; }, cuLibraryUnload,
            reinterpret_cast<CUlibrary>(&library));
  closed->name = "successor";
  ASSERT_EQ(afterWriteAt(block, 100, 1), "out-of-bounds");
  EXPECT_EQ(last.kernel, "successor");
}

TEST_F(ClosedKernels, TakeNoCheckedKernelWithThemWhenUnloaded) {
  start();
  const CUdeviceptr block = allocate(100);
  launch(block);
  callLibrary(block, [] {});
  CALL(cuModuleUnload, closed->module);
  // It would be looked for again if the kernel had been forgotten.
  context->module.globals.erase("fill__cudamem_info");
  launch(block);
  EXPECT_EQ(fake::state().launches.back().kernel, "fill__cudamem_full_ab");
}

TEST_F(ClosedKernels, AreLeftAloneInACapture) {
  start();
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  const CUdeviceptr block = allocate(100);
  callLibrary(block, [&] { EXPECT_EQ(*reinterpret_cast<char*>(block + 100), 0); });
  EXPECT_EQ(cuStreamEndCapture(stream, nullptr), CUDA_SUCCESS);
}

TEST_F(ClosedKernels, AreLeftAloneIfTheOptionsSaySo) {
  start("skip_kernels=closed");
  EXPECT_EQ(afterWriteAt(allocate(100), 100, 1), "");
}

TEST_F(ClosedKernels, AreNamedWhenTheContextDies) {
  start();
  callLibrary(allocate(100), [] {}, 42);
  CALL_WITH([] { return CUDA_ERROR_ILLEGAL_ADDRESS; }, cuCtxSynchronize);
  ASSERT_EQ(takeFindings(), "device-fault");
  EXPECT_EQ(last.kernel, "closed");
  EXPECT_EQ(last.stack.at(0).line, 42U);
}

}  // namespace
}  // namespace cudamem::test
