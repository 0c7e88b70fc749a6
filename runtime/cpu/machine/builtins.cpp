#include "cpu/machine/builtins.h"

#include <atomic>
#include <bit>
#include <chrono>
#include <cstdio>

#include "cpu/machine/block_runner.h"
#include "cpu/machine/device_printf.h"
#include "cpu/machine/machine.h"

namespace cudamem::cpu::builtin {
namespace {

BlockRunner& runner() { return *BlockRunner::running(); }

struct Mbarrier {
  uint64_t phase : 1;
  uint64_t expected : 20;
  uint64_t pending : 20;
  int64_t bytes : 23;
};

}  // namespace

Registers* registers() { return &runner().registers(); }

uint64_t barrier(uint32_t index, uint32_t threads, uint32_t vote, const Place* place) {
  return runner().arrive({.barrier = index, .threads = threads, .vote = vote != 0}, place);
}

void arrive(uint32_t index, uint32_t threads) {
  runner().arrive({.barrier = index, .threads = threads, .waits = false}, nullptr);
}

uint64_t warp(WarpOperation operation, uint32_t mask, uint64_t value, uint32_t laneOperand,
              uint32_t clampOperand, const Place* place) {
  return runner().join({operation, mask, value, laneOperand, clampOperand}, place);
}

uint32_t activeMask(const Place* place) { return runner().converge(place); }
void arriveInCluster() { runner().arriveInCluster(); }
void waitForCluster() { runner().waitForCluster(); }
void yield() { runner().yield(); }
void poll() { runner().poll(); }
void exitThread() { runner().exitThread(); }
void trap() { runner().abort(core::kLaunchFailure); }
void unsupported(const Place* place) { machine().refuse(place->what, place->stack); }

void assertFail(const char* text, const char* file, uint32_t line, const char* function) {
  const Registers& now = *registers();
  std::fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
               file, line, function, now.block[0], now.block[1], now.block[2], now.thread[0],
               now.thread[1], now.thread[2], text);
  runner().abort(core::kAssertFailed);
}

void guard(uint64_t address, uint64_t sizeBytes) {
  if (!machine().memory.isReachable(address, sizeBytes)) runner().abort(core::kIllegalAddress);
}

uint64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int32_t print(const char* format, const std::byte* arguments) {
  if (format == nullptr) return -1;
  const Printed printed = formatDevicePrintf(format, arguments);
  machine().print(printed.text);
  return printed.arguments;
}

void* allocate(uint64_t sizeBytes) { return pointerTo(machine().heap().allocate(sizeBytes)); }

void release(void* block) {
  if (block != nullptr && machine().heap().release(addressOf(block)) == 0) trap();
}

uint64_t mbarrierInit(uint64_t* object, uint32_t count) {
  return *object = std::bit_cast<uint64_t>(Mbarrier{0, count, count, 0});
}

uint64_t mbarrierUpdate(uint64_t* object, uint32_t arrivals, uint32_t dropped, int32_t bytes) {
  // Another block of the cluster may be at it too.
  const std::atomic_ref word(*object);
  uint64_t before = word.load();
  Mbarrier state{};
  do {
    state = std::bit_cast<Mbarrier>(before);
    state.bytes += bytes;
    state.expected -= dropped;
    state.pending -= arrivals;
    if (state.pending == 0 && state.bytes == 0) {
      state.phase ^= 1;
      state.pending = state.expected;
    }
  } while (!word.compare_exchange_weak(before, std::bit_cast<uint64_t>(state)));
  return before;
}

uint32_t mbarrierTest(const uint64_t* object, uint32_t parity) {
  if (((__atomic_load_n(object, __ATOMIC_ACQUIRE) ^ parity) & 1) != 0) return 1;
  yield();
  return 0;
}

}  // namespace cudamem::cpu::builtin
