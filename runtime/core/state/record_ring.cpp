#include "core/state/record_ring.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "core/findings/record_finding.h"
#include "report/report_text.h"
#include "support/format.h"

namespace cudamem::core {
namespace {

// A record that no wait has flushed by then is reported with the count so far.
constexpr std::chrono::milliseconds kPatience{200};
constexpr size_t kMaxSuspects = 4096;
constexpr size_t kMaxWaitingRepeats = 4096;
constexpr char kStoppedNote[] =
    "threads were stopped because they kept faulting here, so the kernel's results are incomplete";

uint32_t loadAcquire(uint32_t& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}

}  // namespace

RecordRing::RecordRing(const Parts& parts, Device& device, const Memory& memory,
                       ModuleLoader loadModule)
    : parts_(parts),
      device_(device),
      memory_(memory),
      control_(*reinterpret_cast<abi::RingControl*>(memory.host + kRecords * sizeof(abi::Record))),
      loadModule_(std::move(loadModule)) {}

abi::Record& RecordRing::recordAt(uint32_t position) const {
  return reinterpret_cast<abi::Record*>(memory_.host)[position % kRecords];
}

bool RecordRing::hasNews() const {
  const uint32_t position = consumed_.load(std::memory_order_relaxed);
  return hasPending_.load(std::memory_order_relaxed) ||
         loadAcquire(recordAt(position).ready) == position + 1;
}

void RecordRing::poll() {
  if (!hasNews()) return;
  const std::lock_guard lock(mutex_);
  take();
  if (pending_.empty()) return;
  if (parts_.options.halt || Clock::now() - pending_.front().when > kPatience) reportPending();
}

void RecordRing::flush() {
  if (!hasNews()) return;
  const std::lock_guard lock(mutex_);
  take();
  if (!pending_.empty()) reportPending();
}

void RecordRing::flushWithCounts() {
  const std::lock_guard lock(mutex_);
  take();
  reportPending();
}

void RecordRing::flushForCrash() {
  const std::lock_guard lock(mutex_);
  mayCallCuda_ = false;
  take();
  reportPending();
}

bool RecordRing::download(std::span<std::byte> destination, uint64_t source) {
  return mayCallCuda_ && device_.download(destination, source) == kSuccess;
}

bool RecordRing::explainDeath(Status status) {
  const std::lock_guard lock(mutex_);
  take();
  // The thread that was writing one record may have died before those behind it were finished.
  const uint32_t next = consumed_;
  for (uint32_t position = next + 1; position != next + kRecords; ++position) {
    if (loadAcquire(recordAt(position).ready) == position + 1) accept(recordAt(position));
  }

  bool isExplained = sawTrap_;
  for (Taken& suspect : suspects_) {
    const abi::Record& record = suspect.record;
    const std::optional<Launch> launch = parts_.launches.find(
        record.tag, suspect.finding.launch->grid, suspect.finding.launch->block);
    const bool wasHarmless =
        launch && launch->point.tick != 0 && parts_.order.isFinished(launch->point);
    if (sawTrap_ || wasHarmless || status != kIllegalAddress) continue;
    suspect.finding.notes.emplace_back("the access was performed, and the context died");
    pending_.push_back(std::move(suspect));
    isExplained = true;
  }
  suspects_.clear();
  reportPending();
  return isExplained;
}

void RecordRing::take() {
  uint32_t position = consumed_;
  // The bound keeps a device that writes without end from holding this thread.
  for (uint32_t left = kRecords; left > 0; --left, ++position) {
    if (loadAcquire(recordAt(position).ready) != position + 1) break;
    abi::Record record;
    std::memcpy(&record, &recordAt(position), sizeof record);
    record.ready = position + 1;
    accept(record);
  }
  consumed_ = position;
  std::atomic_ref(control_.consumed).store(position, std::memory_order_release);
  if (pending_.empty()) reportRepeats();
}

void RecordRing::accept(const abi::Record& record) {
  if (static_cast<unsigned>(record.fault) >= abi::kFaultCount || record.slot >= kSlots) {
    parts_.reporter.addLost(1);
    return;
  }
  for (const abi::Handle handle :
       {record.site, record.caller, record.variable, record.allocated, record.freed}) {
    const uint64_t moduleId = abi::moduleOf(handle);
    if (handle != 0 && mayCallCuda_ && !parts_.sites.hasModule(moduleId)) loadModule_(moduleId);
  }

  if (record.fault == abi::Fault::Stopped) {
    noteStopped(record);
  } else if (record.fault == abi::Fault::SuppressedForLong) {
    noteSuppressedForLong(record);
  } else if (record.isRepeat != 0) {
    if (repeats_.size() < kMaxWaitingRepeats)
      repeats_.push_back({record, findingOf(record, parts_.records), Clock::now()});
  } else if (record.fault != abi::Fault::Suspect) {
    sawTrap_ |= record.fault == abi::Fault::Trap;
    pending_.push_back({record, findingOf(record, parts_.records), Clock::now()});
    hasPending_ = true;
  } else if (mayCallCuda_ && !parts_.memory.learn(record.address) &&
             suspects_.size() < kMaxSuspects) {
    suspects_.push_back({record, findingOf(record, parts_.records), Clock::now()});
  }
}

void RecordRing::noteStopped(const abi::Record& record) {
  const auto same = std::ranges::find_if(pending_, [&](const Taken& taken) {
    return taken.record.site == record.site && taken.record.caller == record.caller;
  });
  if (same != pending_.end()) {
    same->finding.notes.emplace_back(kStoppedNote);
    return;
  }
  const Finding finding = findingOf(record, parts_.records);
  const Frame* frame = userFrame(finding.stack);
  parts_.reporter.notice(frame != nullptr
                             ? fmt::format("{}:{}: {}", frame->file, frame->line, kStoppedNote)
                             : kStoppedNote);
}

void RecordRing::noteSuppressedForLong(const abi::Record& record) {
  const Finding finding = findingOf(record, parts_.records);
  const Frame* frame = userFrame(finding.stack);
  parts_.reporter.notice((frame != nullptr ? fileAndLine(*frame) + ": " : "") +
                         "suppressed accesses have been skipped here for 10 s. If the kernel "
                         "never ends, that may be why");
}

// One that has overtaken its slot's first record waits for it.
void RecordRing::reportRepeats() {
  std::erase_if(repeats_, [&](const Taken& taken) {
    const auto first = std::ranges::find(reported_, taken.record.slot, &Reported::slot);
    if (first != reported_.end()) parts_.reporter.addSighting(first->id, taken.finding);
    return first != reported_.end();
  });
}

void RecordRing::reportPending() {
  const bool hasLost = loadAcquire(control_.lost) != 0;
  if (pending_.empty() && reported_.empty() && !hasLost) return;

  std::vector<abi::Slot> slots(kSlots);
  const bool isAlive = download(std::as_writable_bytes(std::span(slots)), memory_.slots);
  const auto countOf = [&](uint32_t slot, uint32_t position) {
    const abi::Record& record = recordAt(position);
    const uint64_t floor = record.ready == position + 1 ? record.countFloor : 1;
    return std::max<uint64_t>(1, isAlive ? slots[slot].count : floor);
  };

  for (Reported& earlier : reported_) {
    const uint64_t count = countOf(earlier.slot, earlier.position);
    if (count <= earlier.count) continue;
    parts_.reporter.raiseCount(earlier.id, count - earlier.count);
    earlier.count = count;
  }
  for (Taken& taken : pending_) {
    const uint32_t position = taken.record.ready - 1;
    taken.finding.count = countOf(taken.record.slot, position);
    const FindingId id = parts_.findings.report(taken.finding).id;
    reported_.push_back({taken.record.slot, position, id, taken.finding.count});
  }
  pending_.clear();
  hasPending_ = false;
  reportRepeats();

  if (!hasLost) return;
  uint64_t lost = 0;
  if (!download(std::as_writable_bytes(std::span(&lost, 1)),
                memory_.state + offsetof(abi::State, lost))) {
    lost = 1;
  }
  if (lost > lost_) parts_.reporter.addLost(lost - lost_);
  lost_ = std::max(lost_, lost);
}

}  // namespace cudamem::core
