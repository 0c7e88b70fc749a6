// Reads one context's records, and reports them once their counts are worth reading.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "abi/records.h"
#include "backend/backend.h"
#include "core/findings/findings.h"
#include "core/findings/record_finding.h"
#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "core/streams/stream_order.h"
#include "report/reporter.h"
#include "report/site_table.h"
#include "support/options.h"

namespace cudamem::core {

// Thread-safe. It waits for none of the program's work.
class RecordRing {
 public:
  struct Parts {
    const Options& options;
    Reporter& reporter;
    SiteTable& sites;
    AddressSpace& memory;
    StreamOrder& order;
    LaunchLog& launches;
    Findings& findings;
    RecordParts records;
  };

  static constexpr uint32_t kRecords = 1U << 14;
  static constexpr uint32_t kSlots = 1U << 15;
  static constexpr uint64_t kMappedBytes =
      kRecords * sizeof(abi::Record) + sizeof(abi::RingControl);

  struct Memory {
    std::byte* host;  // The records, then the RingControl.
    uint64_t slots;
    uint64_t state;
  };
  // Asked to load a module that a record names and the site table lacks.
  using ModuleLoader = std::function<void(uint64_t moduleId)>;

  RecordRing(const Parts& parts, Device& device, const Memory& memory, ModuleLoader loadModule);

  [[nodiscard]] abi::RingControl& control() const { return control_; }

  // Takes new records, and reports those that have waited a while. Costs two loads if there is
  // none.
  void poll();
  // Reports all that there is, for after a wait.
  void flush();
  // The same, and brings the counts of earlier findings up to date.
  void flushWithCounts();
  // Like flush, but makes no CUDA call, since a thread may have crashed inside one.
  void flushForCrash();
  // For a context that a kernel killed. Returns whether a finding says why.
  bool explainDeath(Status status);

 private:
  using Clock = std::chrono::steady_clock;

  struct Taken {
    abi::Record record;
    Finding finding;
    Clock::time_point when;
  };
  struct Reported {
    uint32_t slot;
    uint32_t position;
    FindingId id;
    uint64_t count;
  };

  [[nodiscard]] bool hasNews() const;
  [[nodiscard]] abi::Record& recordAt(uint32_t position) const;
  void take();
  void accept(const abi::Record& record);
  void noteStopped(const abi::Record& record);
  void noteSuppressedForLong(const abi::Record& record);
  void reportPending();
  void reportRepeats();
  bool download(std::span<std::byte> destination, uint64_t source);

  const Parts parts_;
  Device& device_;
  const Memory memory_;
  abi::RingControl& control_;
  const ModuleLoader loadModule_;
  std::atomic<uint32_t> consumed_ = 0;
  std::atomic<bool> hasPending_ = false;

  std::mutex mutex_;
  std::vector<Taken> pending_;
  std::vector<Taken> repeats_;  // They wait for the pending ones.
  std::vector<Taken> suspects_;
  std::vector<Reported> reported_;
  uint64_t lost_ = 0;
  bool sawTrap_ = false;
  bool mayCallCuda_ = true;
};

}  // namespace cudamem::core
