#include "cpu/machine/block_runner.h"

#include <thread>
#include <utility>

#include "cpu/machine/fault_handler.h"
#include "cpu/machine/machine.h"

namespace cudamem::cpu {
namespace {

namespace context = boost::context::detail;

// Room for spills and for the C library, which printf uses.
constexpr uint64_t kBaseStackBytes = 192 << 10;
// A frame here may be this much larger than the one that the program set its stack limit for.
constexpr uint64_t kStackGrowth = 4;
constexpr uint32_t kPollsPerYield = 16;
constexpr uint64_t kYieldsPerClockRead = 4096;
constexpr std::chrono::milliseconds kStallTime{2};

}  // namespace

constinit thread_local BlockRunner* BlockRunner::current = nullptr;

BlockRunner& BlockRunner::forThisThread() {
  static thread_local auto* const kRunner = new BlockRunner;  // Workers never end.
  return *kRunner;
}

BlockRunner::BlockRunner() {
  ownWindow_ = machine().memory.shared().allocate(kSharedWindowBytes);
  if (ownWindow_ == 0) machine().refuse("more than 1024 blocks at once");
  catchFaultsOnThisThread([] {
    if (BlockRunner* runner = running()) runner->abort(core::kIllegalAddress);
  });
}

void BlockRunner::prepare(const GridLaunch& launch, uint64_t gridId, uint64_t workspace,
                          std::function<void()> onStall) {
  launch_ = &launch;
  onStall_ = std::move(onStall);
  registers_.blockDim = launch.blockDim;
  registers_.gridDim = launch.gridDim;
  registers_.dynamicSharedBytes = launch.dynamicSharedBytes;
  registers_.totalSharedBytes = launch.code->staticSharedBytes + launch.dynamicSharedBytes;
  registers_.clusterDim = launch.clusterDim.value_or(core::Dim3{1, 1, 1});
  registers_.isExplicitCluster = launch.clusterDim ? 1 : 0;
  registers_.gridId = gridId;
  registers_.gridWorkspace = workspace;
  stackBytes_ = kBaseStackBytes + launch.code->variablesBytes + kStackGrowth * machine().stackBytes;
  threadCount_ = 0;
  for (uint32_t z = 0; z < launch.blockDim[2]; ++z) {
    for (uint32_t y = 0; y < launch.blockDim[1]; ++y) {
      for (uint32_t x = 0; x < launch.blockDim[0]; ++x) threads_[threadCount_++].index = {x, y, z};
    }
  }
}

void BlockRunner::run(const core::Dim3& block, Cluster* cluster, uint32_t rank) {
  // Without clusters, each block is one of its own.
  std::optional<Cluster> own;
  cluster_ = cluster != nullptr ? cluster : &own.emplace(ownWindow_, threadCount_);
  registers_.clusterRank = rank;
  registers_.clusterBase = cluster_->windows();
  registers_.sharedBase = registers_.clusterBase + rank * kSharedWindowBytes;
  registers_.block = block;
  stacks_.reset(stackBytes_);
  current = this;
  if (launch_->code->runsRows) {
    const uint64_t stack = stacks_.take();
    // It comes back early only if a thread exits from within a call.
    for (thread_ = 0; thread_ < threadCount_;) jump(newFiber(stack), &home_);
  } else {
    scheduler_.reset(threadCount_);
    for (uint32_t thread = 0; thread < threadCount_; ++thread)
      threads_[thread] = {.index = threads_[thread].index};
    yields_ = 0;
    hasStalled_ = false;
    jump(contextOf(scheduler_.next()), &home_);
    for (uint32_t thread = 0; thread < threadCount_; ++thread) leaveCluster(thread);
  }
  current = nullptr;
  if (launch_->code->runsRows || machine().fault() != core::kSuccess) return;
  if (const std::optional<uint32_t> stuck = scheduler_.stuckThread()) reportDeadlock(*stuck);
}

// Only the side that is jumped to learns the context of the side that jumped, so it saves it.
void BlockRunner::jump(FiberHandle to, FiberHandle* saved) {
  const context::transfer_t from = context::jump_fcontext(to, static_cast<void*>(saved));
  if (from.data != nullptr) *static_cast<FiberHandle*>(from.data) = from.fctx;
}

void BlockRunner::startFiber(context::transfer_t from) {
  if (from.data != nullptr) *static_cast<FiberHandle*>(from.data) = from.fctx;
  if (current->launch_->code->runsRows) current->runRows();
  current->runThreads();
}

BlockRunner::FiberHandle BlockRunner::newFiber(uint64_t stack) {
  return context::make_fcontext(pointerTo(stack), stacks_.sizeBytes(), startFiber);
}

void BlockRunner::runRows() {
  while (thread_ < threadCount_) {
    select(thread_);
    launch_->code->entry(launch_->params.data(), &registers_);
    thread_ += launch_->blockDim[0] - threads_[thread_].index[0];
  }
  goHome();
}

void BlockRunner::runThreads() {
  while (true) {
    launch_->code->entry(launch_->params.data(), &registers_);
    leaveCluster(thread_);
    scheduler_.exit(thread_);
    const uint32_t next = scheduler_.next();
    if (next == BlockScheduler::kNobody || threads_[next].stack != 0) finishWith(next);
    threads_[next].stack = threads_[thread_].stack;
    threads_[next].polls = 0;
    select(next);
  }
}

void BlockRunner::select(uint32_t thread) {
  thread_ = thread;
  registers_.thread = threads_[thread].index;
}

// Selects the thread, and starts it if need be.
BlockRunner::FiberHandle BlockRunner::contextOf(uint32_t thread) {
  if (thread == BlockScheduler::kNobody) return home_;
  select(thread);
  Thread& state = threads_[thread];
  if (state.stack == 0) {
    state.stack = stacks_.take();
    state.context = newFiber(state.stack);
    state.polls = 0;
  }
  return state.context;
}

uint64_t BlockRunner::suspend() {
  const uint32_t self = thread_;
  const uint32_t next = scheduler_.next();
  if (next != self) jump(contextOf(next), &threads_[self].context);
  return scheduler_.result(self);
}

void BlockRunner::finishWith(uint32_t next) {
  const uint64_t stack = threads_[thread_].stack;
  const FiberHandle target = contextOf(next);
  stacks_.giveBack(stack);
  jump(target, nullptr);
  __builtin_unreachable();
}

void BlockRunner::goHome() {
  jump(home_, nullptr);
  __builtin_unreachable();
}

uint64_t BlockRunner::arrive(const BlockScheduler::Arrival& arrival, const Place* place) {
  threads_[thread_].place = place;
  scheduler_.arrive(thread_, arrival);
  return suspend();
}

uint64_t BlockRunner::join(const WarpRequest& request, const Place* place) {
  threads_[thread_].place = place;
  scheduler_.join(thread_, request);
  return suspend();
}

uint64_t BlockRunner::converge(const Place* place) {
  scheduler_.converge(thread_, place->order);
  return suspend();
}

void BlockRunner::arriveInCluster() { threads_[thread_].clusterPhase = cluster_->arrive(); }

void BlockRunner::waitForCluster() {
  while (!cluster_->isOver(threads_[thread_].clusterPhase)) {
    yield();
    if (yields_ % threadCount_ == 0) std::this_thread::yield();
  }
}

void BlockRunner::leaveCluster(uint32_t thread) {
  if (!std::exchange(threads_[thread].hasLeftCluster, true))
    cluster_->exit(threads_[thread].clusterPhase);
}

void BlockRunner::yield() {
  if (++yields_ % kYieldsPerClockRead == 0) noteSpinning();
  if (scheduler_.hasOneThreadLeft()) return;
  scheduler_.yield(thread_);
  suspend();
}

void BlockRunner::poll() {
  if (++threads_[thread_].polls % kPollsPerYield == 0) yield();
}

void BlockRunner::noteSpinning() {
  if (const core::Status fault = machine().fault(); fault != core::kSuccess) abort(fault);
  const auto now = std::chrono::steady_clock::now();
  if (yields_ == kYieldsPerClockRead) spinningSince_ = now;
  if (!hasStalled_ && now - spinningSince_ > kStallTime) {
    hasStalled_ = true;
    onStall_();
  }
  if (hasStalled_) std::this_thread::yield();
}

void BlockRunner::exitThread() {
  if (launch_->code->runsRows) {
    thread_ += registers_.thread[0] + 1 - threads_[thread_].index[0];
    goHome();
  }
  leaveCluster(thread_);
  scheduler_.exit(thread_);
  finishWith(scheduler_.next());
}

void BlockRunner::abort(core::Status status) {
  machine().fail(status);
  thread_ = threadCount_;
  goHome();
}

void BlockRunner::reportDeadlock(uint32_t thread) {
  const Place& place = *threads_[thread].place;
  machine().host.report(
      {.kind = core::Kind::Hang,
       .stack = place.stack,
       .kernel = launch_->code->name,
       .block = registers_.block,
       .thread = threads_[thread].index,
       .message = "this " + place.what + " can never complete",
       .notes = {"it waits for threads that have exited or are waiting somewhere else",
                 "the block was stopped here; on a GPU it may hang"}});
}

}  // namespace cudamem::cpu
