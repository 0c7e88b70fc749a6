#include "core/state/provisions.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "core/findings/record_finding.h"
#include "support/align.h"
#include "support/diagnostics.h"

namespace cudamem::core {
namespace {

// The smallest block of the device heap takes 48 bytes of it, and 32 to track.
constexpr uint64_t kSmallestHeapBlockBytes = 48;
constexpr uint64_t kTrackingBytes = 32;
constexpr uint64_t kMaxHeapTrackingBytes = 64 * kMiB;
constexpr uint64_t kHeapQuarantineDivisor = 8;
// For frames that the pass could not measure, such as another file's.
constexpr uint32_t kLeastStackGrowth = 3;
constexpr uint64_t kLargestStackBytes = 512 * kKiB;
// Every thread that the device can hold gets the stack. We add at most this fraction of its memory.
constexpr uint64_t kStackBudgetDivisor = 2;
constexpr uint64_t kEveryFault = ~uint64_t{0};

uint64_t suppressedFaults(const Reporter& reporter, Finding finding) {
  uint64_t mask = 0;
  for (unsigned index = 0; index < abi::kFaultCount; ++index) {
    const auto fault = static_cast<abi::Fault>(index);
    if (fault == abi::Fault::Stopped || fault == abi::Fault::SuppressedForLong) continue;
    finding.kind = kindOf(fault);
    if (reporter.suppresses(finding)) mask |= uint64_t{1} << index;
  }
  return mask;
}

}  // namespace

template <class T>
void Provisions::setInState(size_t offsetBytes, const T& value) {
  device_.upload(state_ + offsetBytes, std::as_bytes(std::span(&value, 1)));
}

bool Provisions::noteStackNeed(const Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  const uint32_t growth = std::max(kernel.facts->info.stackGrowth, kLeastStackGrowth);
  if (state_ != 0 && kernel.has(abi::kUnboundedStack) && growth > stackGrowth_) {
    stackGrowth_ = growth;
    isStackDue_ = true;
  }
  return isStackDue_;
}

void Provisions::provideFor(Kernel& kernel) {
  if (kernel.isProvidedFor.load(std::memory_order_acquire) || state_ == 0) return;
  noteStackNeed(kernel);
  const std::lock_guard lock(mutex_);
  if ((kernel.moduleFlags & (abi::kUsesDeviceHeap | abi::kCallsOtherModules)) != 0) provideHeap();
  if (parts_.options.uninit && kernel.has(abi::kWatchesShared))
    provideTable(offsetof(abi::State, sharedMarks), abi::kSharedMarkCount);
  if ((kernel.moduleFlags & abi::kCountsExits) != 0)
    provideTable(offsetof(abi::State, blockExits), abi::kBlockExitCount);
  addSuppressions(kernel);
  kernel.isProvidedFor.store(true, std::memory_order_release);
}

void Provisions::provideHeap() {
  if (std::exchange(hasHeap_, true)) return;
  const uint64_t limitBytes = device_.limit(Limit::HeapBytes);
  const uint64_t sizeBytes =
      std::clamp(alignUp(limitBytes / kSmallestHeapBlockBytes * kTrackingBytes, kMiB), kMiB,
                 kMaxHeapTrackingBytes);
  const uint64_t address = device_.allocate(sizeBytes);
  if (address == 0) {
    warn("the device has no memory left for checking device-side malloc");
    return;
  }
  device_.fill(address, 0, sizeBytes);
  setInState(offsetof(abi::State, heapBytes), sizeBytes);
  setInState(offsetof(abi::State, heapQuarantineBytes),
             std::min(limitBytes / kHeapQuarantineDivisor, parts_.options.quarantine_mb * kMiB));
  setInState(offsetof(abi::State, heap), address);
  device_.finishCopies();
}

// Tries only once, since the threads of a running kernel must agree on whether it is there.
void Provisions::provideTable(size_t offsetBytes, uint32_t entries) {
  if (!tables_.insert(offsetBytes).second) return;
  const uint64_t sizeBytes = entries * sizeof(uint64_t);
  const uint64_t address = device_.allocate(sizeBytes);
  if (address == 0) {
    warn("the device has no memory left for tracking shared memory");
    return;
  }
  device_.fill(address, 0, sizeBytes);
  setInState(offsetBytes, address);
  device_.finishCopies();
}

void Provisions::addSuppressions(const Kernel& kernel) {
  const abi::KernelInfo& info = kernel.facts->info;
  const size_t before = suppressions_.size();
  const auto add = [&](uint64_t key, uint64_t faults) {
    if (faults != 0) suppressions_[key] |= faults;
  };
  // A graph that is built by hand runs even an excluded kernel with its checks.
  if (kernel.isExcluded) add(info.kernelId, kEveryFault);
  if (info.kernelId != 0 && !parts_.options.suppressions.empty()) {
    add(info.kernelId, suppressedFaults(parts_.reporter, {.kernel = demangle(kernel.facts->name)}));
    const bool isNew = searchedModules_.insert(info.moduleId).second;
    const uint32_t sites = isNew ? parts_.sites.siteCount(info.moduleId) : 0;
    for (uint32_t index = 0; index < sites; ++index) {
      const abi::Handle site = abi::makeHandle(info.moduleId, index);
      add(site, suppressedFaults(parts_.reporter, {.stack = parts_.sites.frames(site)}));
    }
    hasSuppressions_ = !suppressions_.empty();
  }
  if (suppressions_.size() == before) return;

  // Running kernels may be searching the old list, so the new one goes elsewhere, and the count
  // grows last.
  std::vector<abi::Suppression> list;
  list.reserve(suppressions_.size());
  for (const auto& [key, faults] : suppressions_) list.push_back({key, faults});
  const std::span bytes = std::as_bytes(std::span(list));
  const uint64_t address = device_.allocate(bytes.size());
  if (address == 0) return;
  device_.upload(address, bytes);
  setInState(offsetof(abi::State, suppressions), address);
  setInState(offsetof(abi::State, suppressionCount), static_cast<uint32_t>(list.size()));
  device_.finishCopies();
}

void Provisions::publishStackLimit(uint64_t setBytes, uint64_t actualBytes) {
  setInState(offsetof(abi::State, stackBytes), setBytes);
  device_.finishCopies();
  seenStackBytes_ = actualBytes;
}

// The driver raises the limit for a kernel with a large frame, and so may code that we do not see.
void Provisions::followStackLimit() {
  const uint64_t seenBytes = seenStackBytes_.load(std::memory_order_relaxed);
  if (seenBytes == 0 || device_.limit(Limit::StackBytes) == seenBytes) return;
  const std::lock_guard lock(mutex_);
  const uint64_t nowBytes = device_.limit(Limit::StackBytes);
  if (nowBytes != seenStackBytes_) publishStackLimit(nowBytes, nowBytes);
}

void Provisions::applyStackLimit() {
  if (!isStackDue_.load(std::memory_order_relaxed)) return followStackLimit();
  // Held throughout, so that no other thread launches before the limit is raised.
  const std::lock_guard lock(mutex_);
  if (!isStackDue_) return;
  // Checks make each frame larger, and the driver cannot size a stack whose depth it cannot see.
  const DeviceProperties& device = device_.properties();
  const uint64_t nowBytes = device_.limit(Limit::StackBytes);
  const uint64_t setBytes = nowBytes - std::min(nowBytes, addedStackBytes_);
  const uint64_t threads = uint64_t{device.multiprocessors} * device.threadsPerMultiprocessor;
  uint64_t addedBytes = std::min({(stackGrowth_ - 1) * setBytes + kKiB,
                                  device.memoryBytes / kStackBudgetDivisor / threads,
                                  kLargestStackBytes - std::min(setBytes, kLargestStackBytes)});
  while (addedBytes >= addedStackBytes_ + 256 &&
         device_.setLimit(Limit::StackBytes, setBytes + addedBytes) != kSuccess) {
    addedBytes -= addedBytes / 4;
  }
  const uint64_t actualBytes = device_.limit(Limit::StackBytes);
  addedStackBytes_ = actualBytes - std::min(actualBytes, setBytes);
  publishStackLimit(setBytes, actualBytes);
  isStackDue_ = false;
}

bool Provisions::giveBackStack() {
  const std::lock_guard lock(mutex_);
  const uint64_t nowBytes = device_.limit(Limit::StackBytes);
  if (addedStackBytes_ == 0 || addedStackBytes_ > nowBytes ||
      device_.setLimit(Limit::StackBytes, nowBytes - addedStackBytes_) != kSuccess) {
    return false;
  }
  addedStackBytes_ = 0;
  isStackDue_ = true;
  return true;
}

uint64_t Provisions::stackLimitAsSet(uint64_t actualBytes) {
  const std::lock_guard lock(mutex_);
  return actualBytes - std::min(actualBytes, addedStackBytes_);
}

void Provisions::onStackLimitSet() {
  const std::lock_guard lock(mutex_);
  addedStackBytes_ = 0;
  isStackDue_ = stackGrowth_ != 0;
}

}  // namespace cudamem::core
