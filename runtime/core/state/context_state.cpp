#include "core/state/context_state.h"

#include <span>

#include "support/align.h"
#include "support/debugger.h"
#include "support/diagnostics.h"
#include "support/host_memory.h"

namespace cudamem::core {
namespace {

constexpr uint64_t kSlotsBytes = RecordRing::kSlots * sizeof(abi::Slot);
// Enough for the table of a full device.
constexpr uint64_t kSpareDataBytes = 6 * kMiB;
constexpr uint64_t kSpareCodeBytes = 4 * kMiB;
// Stream-ordered memory has a quarantine of its own, since cudaFreeAsync must not wait as freeing
// the other kinds does. It gets this fraction as much again.
constexpr uint64_t kStreamQuarantineDivisor = 4;

}  // namespace

ContextState::ContextState(const Parts& parts, ContextId id, std::unique_ptr<Device> device)
    : parts_(parts),
      id_(id),
      device_(std::move(device)),
      properties_(device_->properties()),
      stateAddress_(createState()),
      kernels_(parts.kernels, *device_, id, stateAddress_),
      provisions_(parts.provisions, *device_, stateAddress_),
      quarantine_(parts.options.quarantine_mb * kMiB),
      streamQuarantine_(parts.options.quarantine_mb * kMiB / kStreamQuarantineDivisor) {
  if (properties_.readsPageableMemory) parts.memory.notePageableAccess();
  if (stateAddress_ == 0) return;
  ring_.emplace(parts.ring, *device_,
                RecordRing::Memory{ringMemory_.host, state_.slots, stateAddress_},
                [this](uint64_t moduleId) { kernels_.loadModule(moduleId); });
  table_.emplace(parts.memory, parts.order, id, *device_, state_, stateAddress_, ring_->control());
}

uint64_t ContextState::createState() {
  const Options& options = parts_.options;
  const uint64_t directoriesBytes = (options.uninit ? 2 : 1) * abi::kDirectoryBytes;
  const uint64_t totalBytes = directoriesBytes + kSlotsBytes + sizeof(abi::State);
  const uint64_t base = device_->allocate(totalBytes);
  if (base != 0) ringMemory_ = device_->allocateMapped(RecordRing::kMappedBytes);

  state_.directory = base;
  state_.fastDirectory = base + directoriesBytes - abi::kDirectoryBytes;
  state_.slots = base + directoriesBytes;
  state_.slotCount = RecordRing::kSlots;
  state_.ring = ringMemory_.device;
  state_.ringRecords = RecordRing::kRecords;
  state_.ringControl = ringMemory_.device + RecordRing::kRecords * sizeof(abi::Record);
  if (!options.origin) state_.flags |= abi::kAnyOrigin;
  if (options.halt && isUnderCudaGdb()) {
    info("cuda-gdb is attached, and will stop in the faulty thread");
    state_.flags |= abi::kBreakOnFault;
  }
  if (base != 0 && device_->hasKnownTensorMaps(base)) state_.flags |= abi::kKnowsTensorMaps;
  if (parts_.backend.hasNoOtherMemory()) state_.flags |= abi::kUnknownIsInvalid;
  // Memory that other code registered unseen may lie there, so this needs a complete table.
  if (!properties_.readsPageableMemory && parts_.memory.isComplete()) {
    state_.hostOnly[0] = programHeap();
    state_.hostOnly[1] = mainStack();
  }

  const uint64_t address = state_.slots + kSlotsBytes;
  const bool isReady = ringMemory_.host != nullptr &&
                       device_->fill(base, 0, totalBytes) == kSuccess &&
                       device_->upload(address, std::as_bytes(std::span(&state_, 1))) == kSuccess &&
                       device_->finishCopies() == kSuccess;
  if (isReady) {
    device_->setAside(kSpareDataBytes, kSpareCodeBytes);
    return address;
  }
  // A context that is dead or on its way out will run no kernel anyway.
  if (device_->finishCopies() == kSuccess) {
    warn("the device has no memory left for the sanitizer, so kernels on it run unchecked");
  }
  return 0;
}

void ContextState::afterWait() {
  if (ring_) ring_->flush();
  guards_.poll();
  if (table_) table_->afterWait();
}

}  // namespace cudamem::core
