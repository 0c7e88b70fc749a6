// Runs blocks, one at a time, on the calling worker.
#pragma once

#include <array>
// Not boost::context::fiber, which unwinds a stack that it drops. Device code cannot be unwound.
#include <boost/context/detail/fcontext.hpp>
#include <chrono>
#include <functional>

#include "backend/backend.h"
#include "cpu/machine/block_scheduler.h"
#include "cpu/machine/cluster.h"
#include "cpu/machine/fiber_stacks.h"
#include "cpu/machine/grid_launch.h"

namespace cudamem::cpu {

// A device thread gets a stack of its own only if another is still using the last one.
class BlockRunner {
 public:
  static BlockRunner& forThisThread();
  // Null unless this thread is running a block.
  static BlockRunner* running() { return current; }

  // `onStall` is called once for each block that goes on spinning.
  void prepare(const GridLaunch& launch, uint64_t gridId, uint64_t workspace,
               std::function<void()> onStall);
  // `cluster` is null unless the launch has clusters.
  void run(const core::Dim3& block, Cluster* cluster = nullptr, uint32_t rank = 0);

  // The rest is for the device thread that is running. Those that wait return the scheduler's
  // result.
  Registers& registers() { return registers_; }
  uint64_t arrive(const BlockScheduler::Arrival& arrival, const Place* place);
  uint64_t join(const WarpRequest& request, const Place* place);
  uint64_t converge(const Place* place);
  void arriveInCluster();
  void waitForCluster();
  void yield();
  // Yields now and then.
  void poll();
  [[noreturn]] void exitThread();
  // Gives the machine a fault.
  [[noreturn]] void abort(core::Status status);

 private:
  using FiberHandle = boost::context::detail::fcontext_t;

  struct Thread {
    FiberHandle context;
    uint64_t stack;  // Zero until it starts.
    core::Dim3 index;
    uint32_t polls;
    const Place* place;     // Where it last waited.
    uint64_t clusterPhase;  // In which it last arrived at the cluster's barrier, or zero.
    bool hasLeftCluster;
  };

  BlockRunner();

  static void startFiber(boost::context::detail::transfer_t from);
  static void jump(FiberHandle to, FiberHandle* saved);
  FiberHandle newFiber(uint64_t stack);
  [[noreturn]] void runRows();
  [[noreturn]] void runThreads();
  void select(uint32_t thread);
  FiberHandle contextOf(uint32_t thread);
  uint64_t suspend();
  [[noreturn]] void finishWith(uint32_t next);
  [[noreturn]] void goHome();
  void leaveCluster(uint32_t thread);
  void noteSpinning();
  void reportDeadlock(uint32_t thread);

  static constinit thread_local BlockRunner* current;

  Registers registers_{};
  uint64_t ownWindow_ = 0;
  const GridLaunch* launch_ = nullptr;
  Cluster* cluster_ = nullptr;
  std::function<void()> onStall_;
  uint32_t threadCount_ = 0;
  uint32_t thread_ = 0;
  FiberHandle home_ = nullptr;
  uint64_t stackBytes_ = 0;
  uint64_t yields_ = 0;
  std::chrono::steady_clock::time_point spinningSince_;
  bool hasStalled_ = false;
  FiberStacks stacks_;
  BlockScheduler scheduler_;
  std::array<Thread, kMaxBlockThreads> threads_{};
};

}  // namespace cudamem::cpu
