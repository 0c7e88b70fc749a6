// The GPU backend and the observer: contexts, captures, queues and other code's calls.
#include <sys/mman.h>

#include <csignal>

#include "program.h"

namespace cudamem::test {
namespace {

constexpr size_t kPageBytes = size_t{2} << 20;

CUresult replay(CUstream where, CUgraphExec graph = nullptr) {
  return CALL_WITH([](CUgraphExec, CUstream) { return CUDA_SUCCESS; }, cuGraphLaunch, graph, where);
}

CUdeviceptr allocateInLibrary(size_t sizeBytes) {
  CUdeviceptr address = 0;
  uncheckedCall(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, cuMemAlloc_v2_params{&address, sizeBytes},
                [&] { return cuMemAlloc(&address, sizeBytes); });
  return address;
}

TEST_F(Program, AGreenContextSharesItsPrimarysTable) {
  start();
  const CUdeviceptr first = allocate(64);
  launch(first);
  const abi::State* before = &stateIn(context);
  CUcontext green = fake::newGreenContext(context);
  cuCtxPushCurrent(green);
  const CUdeviceptr second = allocate(128);
  EXPECT_EQ(launch(first).size, 64U);
  cuCtxPopCurrent(nullptr);
  green->isDestroyed = true;
  replay(stream);
  EXPECT_EQ(&stateIn(context), before);
  EXPECT_EQ(entryIn(context, second).size(), 128U);
}

TEST_F(Program, AWaitInAGreenContextEndsNoOtherWork) {
  start();
  CUdeviceptr block = 0;
  CALL(cuMemAllocAsync, &block, 64, stream);
  launch(block, stream);
  stream->isBusy = true;
  CALL(cuMemFreeAsync, block, stream);
  cuCtxPushCurrent(fake::newGreenContext(context));
  CALL(cuCtxSynchronize);
  launch(allocate(4));
  EXPECT_TRUE(device::isLive(entryIn(context, block)));
}

TEST_F(Program, AnotherDevicesMemoryNeedsPeerAccess) {
  start();
  const CUdeviceptr block = allocate(64);
  CUcontext second = fake::newContext(1);
  cuCtxPushCurrent(second);
  EXPECT_EQ(launch(block).size, 0U);
  EXPECT_EQ(device::judgeAgainst({block, 4, abi::AccessTraits(0)}, entryIn(second, block)).fault,
            abi::Fault::InvalidAddress);
  second->peers.insert(context);
  EXPECT_EQ(launch(block).size, 64U);
  EXPECT_EQ(entryIn(second, block).flags(), abi::kHasGap);
}

TEST_F(Program, WorkRunsAgainstTheTableOfItsStreamsContext) {
  start();
  launch(allocate(4), stream);
  CALL(cuCtxSynchronize);
  const CUdeviceptr block = allocate(64);
  cuCtxPushCurrent(fake::newContext(1));
  allocate(4);
  replay(stream);
  EXPECT_EQ(entryIn(context, block).size(), 64U);
  EXPECT_EQ(launch(block, stream).size, 64U);
}

TEST_F(Program, BreaksNoCaptureThatItHasNotHeardOf) {
  start("cupti=0");
  const CUdeviceptr block = allocate(64);
  CALL(cuMemFree, allocate(64));
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  size_t freeBytes = 0;
  size_t totalBytes = 0;
  CALL(cuMemGetInfo, &freeBytes, &totalBytes);
  CALL(cuMemFree, block);
  EXPECT_EQ(cuStreamEndCapture(stream, nullptr), CUDA_SUCCESS);
  EXPECT_TRUE(isFreed(launch(block)));
}

TEST_F(Program, FollowsALibrarysCaptureUntilItsStreamGoes) {
  start();
  const CUdeviceptr block = allocate(64);
  CALL(cuMemFree, block);
  uncheckedCall(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2,
                cuStreamBeginCapture_v2_params{stream},
                [&] { return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED); });
  size_t bytes = 0;
  CALL(cuMemGetInfo, &bytes, &bytes);
  EXPECT_EQ(stream->capture, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  uncheckedCall(CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2, cuStreamDestroy_v2_params{stream},
                [&] { return cuStreamDestroy(stream); });
  CALL(cuMemGetInfo, &bytes, &bytes);
  EXPECT_FALSE(fake::state().allocations.contains(block));
}

TEST_F(Program, NeitherAllocatingNorLaunchingWaitsForBlockedQueues) {
  start();
  launch(allocate(4), stream);
  fake::state().areAllQueuesBlocked = true;
  launch(allocate(64), otherStream);
  EXPECT_EQ(fake::state().blockedWaits, 0);
  fake::state().areAllQueuesBlocked = false;
}

TEST_F(Program, MappingsInOneReservationAreOneBuffer) {
  start();
  CUdeviceptr base = 0;
  cuMemAddressReserve(&base, 3 * kPageBytes, 0, 0, 0);
  CALL(cuMemMap, base, kPageBytes, 0, 0, 0);
  CALL(cuMemMap, base + 2 * kPageBytes, kPageBytes, 0, 0, 0);
  EXPECT_EQ(launch(base).size, kPageBytes);
  EXPECT_NE(stateIn(context).flags & abi::kHasMappings, 0U);
  EXPECT_TRUE(
      device::shareReservation(entryIn(context, base), entryIn(context, base + 2 * kPageBytes)));
  CALL(cuMemMap, base + kPageBytes, kPageBytes, 0, 0, 0);
  EXPECT_EQ(entryIn(context, base).sizeAndFlags,
            abi::makeEntry(base, 3 * kPageBytes, abi::kMapping).sizeAndFlags);
}

TEST_F(Program, NoticesThatCuptiHasGone) {
  start();
  const CUdeviceptr small = allocateInLibrary(128);
  EXPECT_EQ(launch(small).size, 128U);
  fake::state().enabledCallbacks.clear();
  cuMemFree(small);
  ASSERT_EQ(allocateInLibrary(256), small);
  EXPECT_EQ(launch(small).size, 256U);
}

TEST_F(Program, AnEventThatALibraryRecordsAgainMayOrderAFree) {
  start();
  auto* const event = reinterpret_cast<CUevent>(&last);
  for (const bool isRecordedAgain : {true, false}) {
    CUdeviceptr block = 0;
    CALL(cuMemAllocAsync, &block, 64, stream);
    CALL(cuEventRecord, event, otherStream);
    launch(block, otherStream);
    otherStream->isBusy = true;
    if (isRecordedAgain) {
      uncheckedCall(CUPTI_DRIVER_TRACE_CBID_cuEventRecord, cuEventRecord_params{event, otherStream},
                    [] { return CUDA_SUCCESS; });
    }
    CALL(cuStreamWaitEvent, stream, event, 0);
    CALL(cuMemFreeAsync, block, stream);
    EXPECT_EQ(takeFindings(), isRecordedAgain ? "" : "use-after-free");
  }
}

TEST_F(Program, ALibrarysGraphAllocatesAndFreesAtItsLaunches) {
  start();
  const CUdeviceptr address = allocate(4) + 64 * kPageBytes;
  CUgraph_st child{{{CU_GRAPH_NODE_TYPE_MEM_ALLOC, address, 64}}};
  CUgraph_st producer{{{.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = &child}}};
  CUgraph_st consumer{{{CU_GRAPH_NODE_TYPE_MEM_FREE, address}}};
  const auto run = [&](CUgraph graph) {
    auto* exec = reinterpret_cast<CUgraphExec>(graph);
    uncheckedCall(CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags,
                  cuGraphInstantiateWithFlags_params{&exec, graph}, [] { return CUDA_SUCCESS; });
    uncheckedCall(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, cuGraphLaunch_params{exec, stream},
                  [] { return CUDA_SUCCESS; });
  };
  for (int round = 0; round < 2; ++round) {
    run(&producer);
    EXPECT_EQ(launch(address, stream).size, 64U);
    run(&consumer);
    EXPECT_TRUE(isFreed(launch(address, stream)));
  }
}

TEST_F(Program, HostCodeThatTouchesDeviceMemoryIsAFinding) {
  // Only the child starts the sanitizer.
  const auto crash = [&](bool isDeviceMemory) {
    start("exitcode=66 max_reports=1");
    auto* page =
        reinterpret_cast<char*>(allocate(kPageBytes) + (isDeviceMemory ? 0 : 8 * kPageBytes));
    mprotect(page, kPageBytes, PROT_NONE);
    *static_cast<volatile char*>(page) = 1;
  };
  EXPECT_EXIT(crash(true), testing::ExitedWithCode(66),
              "write in global memory by host code.*runtime_test.cpp:[0-9]+");
  EXPECT_EXIT(crash(false), testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(Program, LeavesTheProgramsOwnFaultHandlerAlone) {
  const auto crash = [&] {
    std::signal(SIGSEGV, [](int) { _exit(5); });
    start();
    auto* page = reinterpret_cast<char*>(allocate(kPageBytes));
    mprotect(page, kPageBytes, PROT_NONE);
    *static_cast<volatile char*>(page) = 1;
  };
  EXPECT_EXIT(crash(), testing::ExitedWithCode(5), "");
}

}  // namespace
}  // namespace cudamem::test
