// All that the sanitizer keeps for one CUDA context.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "abi/records.h"
#include "backend/backend.h"
#include "core/kernels/kernel_catalog.h"
#include "core/memory/address_space.h"
#include "core/memory/gap_budget.h"
#include "core/memory/quarantine.h"
#include "core/state/guards.h"
#include "core/state/provisions.h"
#include "core/state/record_ring.h"
#include "core/state/table_feed.h"
#include "core/state/textures.h"
#include "core/streams/stream_order.h"
#include "support/options.h"

namespace cudamem::core {

// Thread-safe.
class ContextState {
 public:
  struct Parts {
    const Options& options;
    Backend& backend;
    AddressSpace& memory;
    StreamOrder& order;
    KernelCatalog::Parts kernels;
    Provisions::Parts provisions;
    RecordRing::Parts ring;
    Guards::Parts guards;
  };

  // Puts the State on the device. If there is no memory for it, warns, and kernels run unchecked.
  ContextState(const Parts& parts, ContextId id, std::unique_ptr<Device> device);

  [[nodiscard]] ContextId id() const { return id_; }
  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] const DeviceProperties& properties() const { return properties_; }
  [[nodiscard]] uint64_t fastDirectory() const { return state_.fastDirectory; }
  KernelCatalog& kernels() { return kernels_; }
  Provisions& provisions() { return provisions_; }
  Guards& guards() { return guards_; }
  Textures& textures() { return textures_; }
  // The address of some of its memory, or zero without a State.
  [[nodiscard]] uint64_t stateAddress() const { return stateAddress_; }
  // These two are null without a State.
  TableFeed* table() { return table_ ? &*table_ : nullptr; }
  RecordRing* ring() { return ring_ ? &*ring_ : nullptr; }

  Quarantine& quarantine() { return quarantine_; }
  Quarantine& streamQuarantine() { return streamQuarantine_; }
  GapBudget& gaps() { return gaps_; }

  // For after a wait: reports what was found, and notices if the table has no reader left.
  void afterWait();

  // True the first time only.
  bool markDead() { return !isDead_.exchange(true); }
  [[nodiscard]] bool isDead() const { return isDead_; }

 private:
  uint64_t createState();

  const Parts parts_;
  const ContextId id_;
  const std::unique_ptr<Device> device_;
  const DeviceProperties properties_;
  abi::State state_{};  // As it was first uploaded.
  MappedMemory ringMemory_;
  const uint64_t stateAddress_;
  KernelCatalog kernels_;
  Provisions provisions_;
  std::optional<RecordRing> ring_;
  Guards guards_{parts_.guards, *device_};
  Textures textures_{parts_.memory, parts_.kernels.launches, *device_, stateAddress_};
  Quarantine quarantine_;
  Quarantine streamQuarantine_;
  GapBudget gaps_{properties_.memoryBytes};
  std::atomic<bool> isDead_ = false;
  std::optional<TableFeed> table_;
};

}  // namespace cudamem::core
