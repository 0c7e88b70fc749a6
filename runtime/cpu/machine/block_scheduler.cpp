#include "cpu/machine/block_scheduler.h"

#include <algorithm>
#include <utility>

#include "cpu/machine/lanes.h"

namespace cudamem::cpu {

void BlockScheduler::reset(uint32_t threads) {
  warpCount_ = (threads + kWarpLanes - 1) / kWarpLanes;
  for (uint32_t index = 0; index < warpCount_; ++index) {
    const uint32_t lanes = std::min(threads - index * kWarpLanes, kWarpLanes);
    Warp& warp = warps_[index];
    warp.live = warp.ready = ~uint32_t{0} >> (kWarpLanes - lanes);
    warp.yielded = warp.joined = warp.converging = 0;
  }
  forEachLane(std::exchange(barriersInUse_, 0), [&](uint32_t index) { barriers_[index] = {}; });
  currentWarp_ = 0;
  liveThreads_ = threads;
}

uint32_t BlockScheduler::next() {
  for (uint32_t visits = 0; visits <= warpCount_; ++visits) {
    Warp& warp = warps_[currentWarp_];
    if (warp.ready == 0 && warp.converging != 0) releaseEarliest(warp);
    if (warp.ready != 0) {
      const uint32_t lane = std::countr_zero(warp.ready);
      warp.ready &= warp.ready - 1;
      return currentWarp_ * kWarpLanes + lane;
    }
    warp.ready = std::exchange(warp.yielded, 0);
    currentWarp_ = currentWarp_ + 1 == warpCount_ ? 0 : currentWarp_ + 1;
  }
  return kNobody;
}

std::optional<uint32_t> BlockScheduler::stuckThread() const {
  for (const auto lanes : {&Warp::joined, &Warp::live}) {
    for (uint32_t index = 0; index < warpCount_; ++index) {
      const uint32_t stuck = warps_[index].*lanes;
      if (stuck != 0) return index * kWarpLanes + std::countr_zero(stuck);
    }
  }
  return std::nullopt;
}

void BlockScheduler::exit(uint32_t thread) {
  Warp& warp = warps_[thread / kWarpLanes];
  warp.live &= ~laneBit(thread % kWarpLanes);
  --liveThreads_;
  forEachLane(warp.joined, [&](uint32_t lane) { completeIfJoined(warp, lane); });
  forEachLane(barriersInUse_, [&](uint32_t index) { releaseIfComplete(index); });
}

void BlockScheduler::yield(uint32_t thread) {
  warps_[thread / kWarpLanes].yielded |= laneBit(thread % kWarpLanes);
}

void BlockScheduler::arrive(uint32_t thread, const Arrival& arrival) {
  const uint32_t index = arrival.barrier % kBarriers;
  const uint32_t warp = thread / kWarpLanes;
  const uint32_t bit = laneBit(thread % kWarpLanes);
  Barrier& barrier = barriers_[index];
  barriersInUse_ |= laneBit(index);
  barrier.expected = arrival.threads;
  ++barrier.arrivals;
  barrier.ayes += arrival.vote ? 1 : 0;
  barrier.arrived[warp] |= bit;
  (arrival.waits ? barrier.waiting[warp] : warps_[warp].yielded) |= bit;
  if ((warps_[warp].live & ~barrier.arrived[warp]) == 0) releaseIfComplete(index);
}

void BlockScheduler::releaseIfComplete(uint32_t barrierIndex) {
  Barrier& barrier = barriers_[barrierIndex];
  if (barrier.expected == 0 && barrier.arrivals < liveThreads_) return;
  // A count is in whole warps, however many of their lanes are left.
  const uint32_t warps = lanesWhere(~uint32_t{0} >> (kMaxWarps - warpCount_), [&](uint32_t warp) {
    return barrier.arrived[warp] != 0 && (warps_[warp].live & ~barrier.arrived[warp]) == 0;
  });
  if (std::popcount(warps) * kWarpLanes < barrier.expected) return;

  const uint64_t result = barrier.ayes | (barrier.ayes == barrier.arrivals ? kPredicateBit : 0);
  forEachLane(warps, [&](uint32_t index) {
    Warp& warp = warps_[index];
    forEachLane(barrier.waiting[index], [&](uint32_t lane) { warp.results[lane] = result; });
    warp.ready |= std::exchange(barrier.waiting[index], 0);
    barrier.arrivals -= std::popcount(std::exchange(barrier.arrived[index], 0));
  });
  barrier.ayes = 0;
  if (barrier.arrivals == 0) barriersInUse_ &= ~laneBit(barrierIndex);
}

void BlockScheduler::join(uint32_t thread, const WarpRequest& request) {
  Warp& warp = warps_[thread / kWarpLanes];
  const uint32_t lane = thread % kWarpLanes;
  warp.requests[lane] = request;
  warp.joined |= laneBit(lane);
  completeIfJoined(warp, lane);
}

void BlockScheduler::completeIfJoined(Warp& warp, uint32_t lane) {
  const WarpRequest& request = warp.requests[lane];
  const uint32_t group = (request.mask | laneBit(lane)) & warp.live;
  if ((group & ~warp.joined) != 0) return;
  // A lane of the group may still be busy with another operation, among other lanes.
  const uint32_t agreed = lanesWhere(group, [&](uint32_t other) {
    return warp.requests[other].operation == request.operation &&
           ((warp.requests[other].mask ^ request.mask) & warp.live) == 0;
  });
  if (agreed != group) return;
  completeWarpOperation(group, warp.requests, warp.results);
  warp.joined &= ~group;
  warp.ready |= group;
}

void BlockScheduler::converge(uint32_t thread, uint32_t order) {
  Warp& warp = warps_[thread / kWarpLanes];
  warp.requests[thread % kWarpLanes].value = order;
  warp.converging |= laneBit(thread % kWarpLanes);
}

// Those further back go first, so that they may catch up with the rest.
void BlockScheduler::releaseEarliest(Warp& warp) {
  uint64_t earliest = ~uint64_t{0};
  forEachLane(warp.converging,
              [&](uint32_t lane) { earliest = std::min(earliest, warp.requests[lane].value); });
  const uint32_t group = lanesWhere(
      warp.converging, [&](uint32_t lane) { return warp.requests[lane].value == earliest; });
  forEachLane(group, [&](uint32_t lane) { warp.results[lane] = group; });
  warp.converging &= ~group;
  warp.ready |= group;
}

}  // namespace cudamem::cpu
