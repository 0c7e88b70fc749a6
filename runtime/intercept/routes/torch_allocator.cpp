#include "intercept/routes/torch_allocator.h"

#include <algorithm>
#include <array>
#include <functional>

#include "intercept/routes/with_marks.h"
#include "support/align.h"

namespace cudamem::intercept {
namespace {

constexpr char kApi[] = "PyTorch";

// These lie in memory as c10's types of the same names do.
struct Device {
  int8_t type;
  int8_t index;
};
struct Stream {
  Device device;
  int64_t id;
};
using Deleter = void (*)(void*);
struct DataPtr {
  void* data;
  Deleter deleter;
  void* context;
  Device device;
};
struct TraceEntry {
  enum class Action : int { Alloc, FreeRequested };  // NOLINT(performance-enum-size)

  Action action;
  uint64_t address;
  std::array<void*, 3> contextAndStream;
  uint64_t sizeBytes;  // As asked for.
  std::array<uint64_t, 2> privatePool;
};

// A result of class type is written to an address that comes before `this`.
using Allocate = DataPtr*(DataPtr* result, void* self, size_t sizeBytes);
using RawDeleter = Deleter(void* self);
using RecordStream = void(void* self, const DataPtr& block, Stream stream);
using AttachTracker = void(void* self, std::function<void(const TraceEntry&)> tracker);
using WrapStream = Stream(core::StreamHandle stream, int8_t device);

constexpr size_t kAllocateSlot = 2;
constexpr size_t kRawDeleterSlot = 4;
constexpr size_t kSlotsBeforeFirst = 2;
constexpr size_t kMostSlots = 96;

struct Originals {
  void* allocator;
  Allocate* allocate;
  RecordStream* recordStream;
  WrapStream* wrapStream;
  Deleter deleter;
} originals;

std::array<void*, kSlotsBeforeFirst + kMostSlots> virtualTable;

// torch.compile tells the blocks of a graph's pool by their deleter, so they keep theirs.
constinit thread_local uint64_t newestOrdinaryBlock = 0;

void track(const TraceEntry& entry) {
  if (entry.action == TraceEntry::Action::Alloc) {
    const bool isOrdinary = entry.privatePool == decltype(entry.privatePool){};
    newestOrdinaryBlock = isOrdinary ? entry.address : 0;
    withMarks([&](core::PoolMarks& marks) {
      marks.mark(kApi, entry.address, entry.sizeBytes,
                 isOrdinary ? core::MarkKind::Tensor : core::MarkKind::GraphTensor);
    });
  } else if (entry.action == TraceEntry::Action::FreeRequested) {
    withMarks([&](core::PoolMarks& marks) { marks.release(kApi, entry.address); });
  }
}

void holdAndDelete(void* block) {
  std::optional<core::PoolMarks::Holder> holder;
  withMarks([&](core::PoolMarks& marks) { holder = marks.holderFor(core::addressOf(block)); });
  if (!holder) {
    originals.deleter(block);
    return;
  }
  try {
    const Stream stream = originals.wrapStream(holder->stream, static_cast<int8_t>(holder->device));
    originals.recordStream(originals.allocator, {block, originals.deleter, block, stream.device},
                           stream);
    originals.deleter(block);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Making the event fails if the context has died. The program's next call will tell it so.
  }
}

DataPtr* allocate(DataPtr* result, void* self, size_t sizeBytes) {
  const core::Allocator::ForPool scope;
  originals.allocate(result, self, sizeBytes);
  if (result->deleter == originals.deleter && result->data != nullptr &&
      core::addressOf(result->data) == newestOrdinaryBlock) {
    result->deleter = holdAndDelete;
  }
  return result;
}

// It would ignore a block with another deleter than its own.
void recordStream(void* self, const DataPtr& block, Stream stream) {
  DataPtr original = block;
  if (block.deleter == holdAndDelete) original.deleter = originals.deleter;
  originals.recordStream(self, original, stream);
}

}  // namespace

void followTorchAllocator(const TorchAllocator& allocator) {
  void**& slots = *static_cast<void***>(allocator.object);
  const Deleter deleter = reinterpret_cast<RawDeleter*>(slots[kRawDeleterSlot])(allocator.object);
  originals = {allocator.object, reinterpret_cast<Allocate*>(slots[kAllocateSlot]),
               reinterpret_cast<RecordStream*>(slots[allocator.recordStreamSlot]),
               reinterpret_cast<WrapStream*>(allocator.wrapStream), deleter};
  reinterpret_cast<AttachTracker*>(slots[allocator.attachTrackerSlot])(allocator.object, track);

  std::copy_n(slots - kSlotsBeforeFirst, virtualTable.size(), virtualTable.begin());
  void** ours = &virtualTable[kSlotsBeforeFirst];
  ours[kAllocateSlot] = reinterpret_cast<void*>(&allocate);
  ours[allocator.recordStreamSlot] = reinterpret_cast<void*>(&recordStream);
  slots = ours;
}

}  // namespace cudamem::intercept
