#include "cpu/machine/cluster.h"

namespace cudamem::cpu {

uint64_t Cluster::arrive() {
  const std::lock_guard lock(mutex_);
  const uint64_t phase = phase_;
  ++arrivals_;
  endPhaseIfComplete();
  return phase;
}

void Cluster::exit(uint64_t phase) {
  const std::lock_guard lock(mutex_);
  --liveThreads_;
  if (phase == phase_) --arrivals_;
  endPhaseIfComplete();
}

void Cluster::endPhaseIfComplete() {
  if (arrivals_ == 0 || arrivals_ < liveThreads_) return;
  arrivals_ = 0;
  ++phase_;
}

}  // namespace cudamem::cpu
