// The emulated device: what running kernels share with the API.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "backend/backend.h"
#include "cpu/machine/memory.h"
#include "cpu/machine/worker_pool.h"

namespace cudamem::cpu {

// There is one in a process, and it is never destroyed. Thread-safe.
class Machine {
 public:
  static constexpr uint64_t kDefaultStackBytes = 1024;
  static constexpr uint64_t kMaxStackBytes = 512 << 10;
  static constexpr uint64_t kDefaultHeapBytes = 8 << 20;

  static void create(const core::BackendHost& host);

  [[noreturn]] void refuse(const std::string& what, const core::Stack& stack = {});

  // The first error of a kernel. It ends all device work until the next reset.
  [[nodiscard]] core::Status fault() const { return fault_.load(std::memory_order_relaxed); }
  void fail(core::Status status);

  // As on a GPU, what kernels print appears when the host waits for them.
  void print(std::string_view text);
  void flushOutput();

  // Device-side malloc. The heap's size is fixed when it is first used.
  RangeAllocator& heap();
  [[nodiscard]] bool hasHeap();

  // No kernel may be running.
  void reset();

  const core::BackendHost host;
  const unsigned cores = usableCores();
  Memory memory;
  WorkerPool workers;
  std::atomic<uint64_t> stackBytes = kDefaultStackBytes;
  std::atomic<uint64_t> heapBytes = kDefaultHeapBytes;

 private:
  explicit Machine(const core::BackendHost& backendHost) : host(backendHost) {}

  std::atomic<core::Status> fault_ = core::kSuccess;
  std::mutex mutex_;
  std::string output_;
  std::unique_ptr<RangeAllocator> heap_;
};

Machine& machine();

}  // namespace cudamem::cpu
