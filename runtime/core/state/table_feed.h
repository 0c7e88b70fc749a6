// Decides when a context's table is brought up to date, and tells each launch what it may see.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <vector>

#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "core/memory/device_table.h"

namespace cudamem::core {

// Thread-safe. It never waits long for the device: that may be waiting for the caller.
class TableFeed {
 public:
  // `state` is a copy of what lies at `stateAddress`.
  TableFeed(AddressSpace& memory, StreamOrder& order, ContextId context, Device& device,
            const abi::State& state, uint64_t stateAddress, abi::RingControl& control);

  struct Reader {
    const Launch& launch;
    // Whether all of its code is given the launch's number, as a graph's is not.
    bool knowsItsNumber = true;
    std::vector<ContextId> unreachable;
  };
  // Between these, the table is up to date and counts as being read. End only after the work is in
  // the StreamOrder.
  void beginRead(Reader reader);
  void endRead() { --launchingReaders_; }

  // For a graph that we may not see launched: it is taken to be running, but for the moment after a
  // wait for the whole context.
  void expectUnseenReaders();

  // Lets kernels that may be reading the table now see the newest allocations.
  void publish();
  void afterWait();
  void afterWaitForContext();

 private:
  [[nodiscard]] Readers readers() const;
  void probe(const StreamInfo& stream);
  void update(Readers readers);
  void announceOldestLaunch(const Launch& launch);
  template <class T>
  void setInState(size_t offsetBytes, const T& value);

  AddressSpace& memory_;
  StreamOrder& order_;
  const ContextId context_;
  Device& device_;
  const uint64_t stateAddress_;
  abi::RingControl& control_;
  std::atomic<uint32_t> launchingReaders_ = 0;
  std::atomic<bool> hadReaders_ = false;

  std::mutex mutex_;
  DeviceTable table_;
  abi::State state_;  // What the device has, or will have once our writes arrive.
  bool isBehind_ = false;
  uint64_t newestReader_ = 0;
  std::optional<uint64_t> unseenReadersFrom_;
  std::chrono::steady_clock::time_point lastProbe_;
};

}  // namespace cudamem::core
