#include "core/state/table_feed.h"

#include <algorithm>
#include <span>

namespace cudamem::core {
namespace {

constexpr std::chrono::milliseconds kProbeInterval{20};
// An upload takes microseconds unless it is stuck behind the program's work.
constexpr std::chrono::microseconds kUploadPatience{2000};

}  // namespace

TableFeed::TableFeed(AddressSpace& memory, StreamOrder& order, ContextId context, Device& device,
                     const abi::State& state, uint64_t stateAddress, abi::RingControl& control)
    : memory_(memory),
      order_(order),
      context_(context),
      device_(device),
      stateAddress_(stateAddress),
      control_(control),
      table_(device, state.directory, memory.map(), memory.mutex()),
      state_(state) {}

template <class T>
void TableFeed::setInState(size_t offsetBytes, const T& value) {
  device_.upload(stateAddress_ + offsetBytes, std::as_bytes(std::span(&value, 1)));
}

Readers TableFeed::readers() const {
  // One that is being launched is not in the order yet. It is, once this has fallen.
  if (launchingReaders_ != 0) return {0, newestReader_};
  const uint64_t oldest = order_.oldestReader(context_).value_or(Readers().oldest);
  if (!unseenReadersFrom_) return {oldest, newestReader_};
  return {std::min(oldest, *unseenReadersFrom_), std::max(newestReader_, *unseenReadersFrom_)};
}

// The program may wait in ways that we do not see.
void TableFeed::probe(const StreamInfo& stream) {
  const auto now = std::chrono::steady_clock::now();
  if (now - lastProbe_ < kProbeInterval || stream.id == 0 || stream.context != context_) return;
  lastProbe_ = now;
  const Tick asOf = order_.now();
  if (device_.queryStream(stream.handle) == kSuccess) order_.streamFinished(stream.id, asOf);
}

void TableFeed::update(Readers readers) {
  bool hasUploaded = table_.hasChanges(readers) && table_.update(readers);
  if (memory_.map().hasMappings() && (state_.flags & abi::kHasMappings) == 0) {
    state_.flags |= abi::kHasMappings;
    setInState(offsetof(abi::State, flags), state_.flags);
    hasUploaded = true;
  }
  if (!hasUploaded && !isBehind_) return;
  isBehind_ = device_.finishCopiesFor(isBehind_ ? std::chrono::microseconds(0) : kUploadPatience) ==
              kNotReady;
  if (!isBehind_ || !hasUploaded) return;
  std::atomic_ref(control_.tableVersion).store(++state_.tableVersion);
  setInState(offsetof(abi::State, tableVersion), state_.tableVersion);
}

// If all earlier readers are in the launch's stream, they are done when the stream gets here.
void TableFeed::announceOldestLaunch(const Launch& launch) {
  if (!table_.hasFormerBlocksFor(state_.oldestLaunch) || launch.number < newestReader_ ||
      launchingReaders_ != 0 || unseenReadersFrom_ ||
      order_.oldestReader(context_, launch.stream.id)) {
    return;
  }
  state_.oldestLaunch = launch.number;
  device_.writeInStream(stateAddress_ + offsetof(abi::State, oldestLaunch), launch.number,
                        launch.stream.handle);
}

void TableFeed::beginRead(Reader reader) {
  const Launch& launch = reader.launch;
  const std::lock_guard lock(mutex_);
  table_.setMayHaveReaders(true);
  hadReaders_ = true;
  table_.setUnreachable(std::move(reader.unreachable));
  Readers before = readers();
  if (before.any() && table_.hasChanges(before)) {
    probe(launch.stream);
    before = readers();
  }
  update(before);
  if (launch.stream.id != 0) {
    if (isBehind_) device_.waitForCopiesInStream(launch.stream.handle);
    if (!reader.knowsItsNumber && launch.stream.context == context_) announceOldestLaunch(launch);
  }
  newestReader_ = std::max(newestReader_, launch.number);
  ++launchingReaders_;
}

void TableFeed::expectUnseenReaders() {
  const std::lock_guard lock(mutex_);
  table_.setMayHaveReaders(true);
  hadReaders_ = true;
  if (!unseenReadersFrom_) unseenReadersFrom_ = newestReader_;
  update(readers());
}

void TableFeed::publish() {
  if (!hadReaders_) return;
  const std::lock_guard lock(mutex_);
  if (const Readers now = readers(); now.any()) update(now);
}

void TableFeed::afterWait() {
  if (!hadReaders_) return;
  const std::lock_guard lock(mutex_);
  if (readers().any()) return;
  table_.setMayHaveReaders(false);
  hadReaders_ = false;
}

void TableFeed::afterWaitForContext() {
  if (!hadReaders_) return;
  const std::lock_guard lock(mutex_);
  if (!unseenReadersFrom_) return;
  unseenReadersFrom_.reset();
  update(readers());
  unseenReadersFrom_ = newestReader_;
}

}  // namespace cudamem::core
