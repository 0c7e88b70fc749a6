// A caching allocator with the binary interface of PyTorch 2.10's, and blocks of one size.

#include <cuda.h>

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <set>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
namespace c10::cuda {

struct Stream {
  std::array<int8_t, 2> device;
  CUstream handle;
};

Stream getStreamFromExternal(CUstream stream, int8_t device) { return {{1, device}, stream}; }

namespace CUDACachingAllocator {
void* allocator = nullptr;
}

}  // namespace c10::cuda
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

namespace {

using c10::cuda::Stream;
using c10::cuda::CUDACachingAllocator::allocator;

constexpr size_t kBlockBytes = 512;
constexpr size_t kBlocks = 4;

struct DataPtr {
  void* data;
  void (*deleter)(void*);
  void* context;
  std::array<int8_t, 2> device;
};

struct TraceEntry {
  int action;
  void* address;
  std::array<void*, 3> unused;
  size_t sizeBytes;
  std::array<uint64_t, 2> pool;
};
using Tracker = std::function<void(const TraceEntry&)>;

Tracker tracker = [](const TraceEntry&) {};
std::set<void*> freeBlocks;
std::deque<void*> waitingBlocks;  // Each one's address is its event.
CUstream otherUser = nullptr;     // Of the block that is freed next.
int streamUses = 0;

void takeBack(CUresult (*isDone)(CUevent)) {
  while (!waitingBlocks.empty() &&
         isDone(static_cast<CUevent>(waitingBlocks.front())) == CUDA_SUCCESS) {
    freeBlocks.insert(waitingBlocks.front());
    waitingBlocks.pop_front();
  }
}

void deleteBlock(void* block) {
  tracker({.action = 1, .address = block});
  if (CUstream stream = std::exchange(otherUser, nullptr)) {
    cuEventRecord(static_cast<CUevent>(block), stream);
    waitingBlocks.push_back(block);
  } else {
    freeBlocks.insert(block);
  }
}

DataPtr allocate(void* /*self*/, size_t sizeBytes) {
  static CUdeviceptr segment = 0;
  if (segment == 0) {
    cuMemAlloc(&segment, kBlocks * kBlockBytes);
    for (size_t i = 0; i < kBlocks; ++i)
      freeBlocks.insert(reinterpret_cast<void*>(segment + i * kBlockBytes));
  }
  takeBack(cuEventQuery);
  if (freeBlocks.empty()) takeBack(cuEventSynchronize);
  void* block = freeBlocks.extract(freeBlocks.begin()).value();
  tracker({.action = 0, .address = block, .sizeBytes = sizeBytes});
  return {block, deleteBlock, block, {1, 0}};
}

auto rawDeleter(void* /*self*/) { return &deleteBlock; }

void recordStream(void* /*self*/, const DataPtr& block, Stream stream) {
  if (block.deleter != deleteBlock) return;
  otherUser = stream.handle;
  ++streamUses;
}

void attachTracker(void* /*self*/, Tracker given) { tracker = std::move(given); }

template <class Function>
Function slot(size_t index, Function /*like*/) {
  return reinterpret_cast<Function>((*static_cast<void***>(allocator))[index]);
}

}  // namespace

extern "C" {

void fakeStart() {
  static std::array<void*, 128> table;
  static void** slots = &table[2];
  slots[2] = reinterpret_cast<void*>(&allocate);
  slots[4] = reinterpret_cast<void*>(&rawDeleter);
  slots[24] = reinterpret_cast<void*>(&recordStream);
  slots[44] = reinterpret_cast<void*>(&attachTracker);
  allocator = static_cast<void*>(&slots);
}

void fakeAllocate(DataPtr* block, size_t sizeBytes) {
  *block = slot(2, &allocate)(allocator, sizeBytes);
}

void fakeFree(const DataPtr* block) { block->deleter(block->context); }

// Returns whether the allocator took note.
bool fakeRecordStream(const DataPtr* block) {
  const int before = streamUses;
  slot(24, &recordStream)(allocator, *block, {});
  return streamUses != before;
}
}
