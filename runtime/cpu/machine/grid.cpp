#include "cpu/machine/grid.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <latch>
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

core::Dim3 indexOf(uint64_t number, const core::Dim3& size) {
  const uint64_t layer = uint64_t{size[0]} * size[1];
  return {static_cast<uint32_t>(number % size[0]), static_cast<uint32_t>(number % layer / size[0]),
          static_cast<uint32_t>(number / layer)};
}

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
    if (launch_.clusterDim) return runClusters(*launch_.clusterDim);
    for (uint64_t count = 1; count < std::min<uint64_t>(machine().cores, blocks_); ++count) {
      addWorker();
    }
    work();
    std::unique_lock lock(mutex_);
    isClosed_ = true;
    helpersLeft_.wait(lock, [&] { return helpers_ == 0; });
  }

 private:
  // One after another, each with all its blocks at once.
  void runClusters(const core::Dim3& size) {
    const uint32_t ranks = size[0] * size[1] * size[2];
    const uint32_t threads = launch_.blockDim[0] * launch_.blockDim[1] * launch_.blockDim[2];
    const core::Dim3 clusters{launch_.gridDim[0] / size[0], launch_.gridDim[1] / size[1],
                              launch_.gridDim[2] / size[2]};
    const uint64_t windows = machine().memory.shared().allocate(ranks * kSharedWindowBytes);
    if (windows == 0) machine().refuse("so many clusters at once");
    for (uint64_t number = 0; number < blocks_ / ranks && machine().fault() == core::kSuccess;
         ++number) {
      Cluster cluster(windows, ranks * threads);
      const auto done = std::make_shared<std::latch>(ranks);
      for (uint32_t rank = 0; rank < ranks; ++rank) {
        core::Dim3 block = indexOf(number, clusters);
        for (size_t axis = 0; axis < block.size(); ++axis)
          block[axis] = block[axis] * size[axis] + indexOf(rank, size)[axis];
        machine().workers.start([this, &cluster, done, block, rank] {
          BlockRunner& runner = BlockRunner::forThisThread();
          runner.prepare(launch_, id_, workspace_, [] {});
          runner.run(block, &cluster, rank);
          done->count_down();
        });
      }
      done->wait();
    }
    machine().memory.shared().release(windows);
  }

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
    for (uint64_t first = 0; (first = nextBlock_.fetch_add(batch_)) < blocks_;) {
      for (uint64_t block = first; block < std::min(first + batch_, blocks_); ++block) {
        if (machine().fault() != core::kSuccess) return;
        runner.run(indexOf(block, launch_.gridDim));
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
