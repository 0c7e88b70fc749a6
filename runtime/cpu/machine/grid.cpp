#include "cpu/machine/grid.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <memory>
#include <mutex>

#include "cpu/machine/block_runner.h"
#include "cpu/machine/machine.h"

namespace cudamem::cpu {
namespace {

// As many blocks as the device claims to hold at once.
constexpr uint32_t kMostWorkers = kMultiprocessors * kBlocksPerMultiprocessor;
constexpr uint64_t kLargestBatch = 64;
constexpr uint64_t kBatchesPerCore = 16;

class Grid : public std::enable_shared_from_this<Grid> {
 public:
  Grid(const GridLaunch& launch, uint64_t workspace)
      : launch_(launch),
        blocks_(uint64_t{launch.gridDim[0]} * launch.gridDim[1] * launch.gridDim[2]),
        batch_(launch.code->runsRows
                   ? std::clamp<uint64_t>(blocks_ / kBatchesPerCore / machine().cores, 1,
                                          kLargestBatch)
                   : 1),
        workspace_(workspace) {}

  void run() {
    for (uint64_t count = 1; count < std::min<uint64_t>(machine().cores, blocks_); ++count) {
      addWorker();
    }
    work();
    std::unique_lock lock(mutex_);
    isClosed_ = true;
    helpersLeft_.wait(lock, [&] { return helpers_ == 0; });
  }

 private:
  void addWorker() {
    if (nextBlock_ >= blocks_ || ++workers_ > kMostWorkers) return;
    machine().workers.start([self = shared_from_this()] { self->help(); });
  }

  // May start after the launch has ended, and must not touch it then.
  void help() {
    std::unique_lock lock(mutex_);
    if (isClosed_) return;
    ++helpers_;
    lock.unlock();
    work();
    lock.lock();
    if (--helpers_ == 0) helpersLeft_.notify_one();
  }

  void work() {
    BlockRunner& runner = BlockRunner::forThisThread();
    // A block that spins may be waiting for one that has not started.
    runner.prepare(launch_, id_, workspace_, [this] { addWorker(); });
    const uint64_t layer = uint64_t{launch_.gridDim[0]} * launch_.gridDim[1];
    for (uint64_t first = 0; (first = nextBlock_.fetch_add(batch_)) < blocks_;) {
      for (uint64_t block = first; block < std::min(first + batch_, blocks_); ++block) {
        if (machine().fault() != core::kSuccess) return;
        runner.run({static_cast<uint32_t>(block % launch_.gridDim[0]),
                    static_cast<uint32_t>(block % layer / launch_.gridDim[0]),
                    static_cast<uint32_t>(block / layer)});
      }
    }
  }

  static inline std::atomic<uint64_t> lastId = 0;

  const GridLaunch& launch_;
  const uint64_t blocks_;
  const uint64_t batch_;
  const uint64_t workspace_;
  const uint64_t id_ = ++lastId;
  std::atomic<uint64_t> nextBlock_ = 0;
  std::atomic<uint32_t> workers_ = 1;
  std::mutex mutex_;
  std::condition_variable helpersLeft_;
  uint32_t helpers_ = 0;
  bool isClosed_ = false;
};

}  // namespace

void runGrid(const GridLaunch& launch) {
  // In shared memory, where the checks accept it although it is in no allocation.
  RangeAllocator& shared = machine().memory.shared();
  const uint64_t workspace = launch.isCooperative ? shared.allocate(kPageBytes) : 0;
  if (workspace != 0) std::memset(pointerTo(workspace), 0, kPageBytes);
  std::make_shared<Grid>(launch, workspace)->run();
  if (workspace != 0) shared.release(workspace);
}

}  // namespace cudamem::cpu
