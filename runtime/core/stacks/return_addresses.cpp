#include "core/stacks/return_addresses.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <utility>

#include "support/align.h"

namespace cudamem::core {
namespace {

constexpr size_t kMostFrames = 40;

struct Slot {
  const uintptr_t* place;
  uintptr_t value;
};

struct Seen {
  uint64_t epoch = 0;
  uintptr_t frame = 0;
  uint32_t result = 0;
  uint32_t count = 0;
  std::array<Slot, kMostFrames> slots{};

  // From the innermost, so that each place is read only if the frames below it are as they were.
  [[nodiscard]] bool isCurrent() const {
    return std::all_of(slots.begin(), slots.begin() + count,
                       [](const Slot& slot) { return *slot.place == slot.value; });
  }
};

// The calls of one function share a stack pointer, so a set has room for many.
struct Set {
  std::array<Seen, 32> stacks;
  size_t next = 0;
};
// The backward pass of a model has hundreds of stacks, and most threads have few.
using Recent = std::array<std::unique_ptr<Set>, 128>;

constinit thread_local Recent* recent = nullptr;

// A key's destructor runs for every thread but the first, which may launch from an exit handler.
Recent* newRecent() {
  static const pthread_key_t kKey = [] {
    pthread_key_t key{};
    pthread_key_create(&key, [](void* /*value*/) { delete std::exchange(recent, nullptr); });
    return key;
  }();
  auto* fresh = new Recent;
  pthread_setspecific(kKey, fresh);
  return fresh;
}

_Unwind_Reason_Code addFrame(_Unwind_Context* frame, void* data) {
  Seen& seen = *static_cast<Seen*>(data);
  // On x86-64 a call pushes the return address just below the caller's stack pointer.
  const Slot slot{reinterpret_cast<const uintptr_t*>(_Unwind_GetCFA(frame)) - 1,
                  _Unwind_GetIP(frame)};
  if (addressOf(slot.place) < seen.frame) return _URC_NO_REASON;
  if (slot.value == 0 || *slot.place != slot.value) return _URC_END_OF_STACK;
  seen.slots[seen.count++] = slot;
  return seen.count < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

bool isOurs(uintptr_t instruction) {
  Dl_info info{};
  return dladdr(reinterpret_cast<void*>(instruction), &info) != 0 &&
         std::string_view(info.dli_fname).ends_with("/libcudamem.so");
}

}  // namespace

// Not inlined, so that its frame lies below all that it looks at.
[[gnu::noinline]] uint32_t internReturnAddresses(
    uint64_t epoch, FunctionRef<uint32_t(std::span<const uintptr_t>)> intern) {
  const uintptr_t frame = addressOf(__builtin_frame_address(0));
  if (recent == nullptr) recent = newRecent();
  std::unique_ptr<Set>& owner = (*recent)[(frame * 0x9e3779b97f4a7c15 >> 32) % recent->size()];
  if (owner == nullptr) owner = std::make_unique<Set>();
  Set& set = *owner;
  for (const Seen& seen : set.stacks) {
    if (seen.frame == frame && seen.epoch == epoch && seen.isCurrent()) return seen.result;
  }
  Seen& seen = set.stacks[set.next++ % set.stacks.size()];
  seen = {.epoch = epoch, .frame = frame};
  _Unwind_Backtrace(addFrame, &seen);
  std::array<uintptr_t, kMostFrames> calls{};
  size_t count = 0;
  for (const Slot& slot : std::span(seen.slots).first(seen.count)) {
    if (count != 0 || !isOurs(slot.value)) calls[count++] = slot.value - 1;
  }
  return seen.result = intern({calls.data(), count});
}

}  // namespace cudamem::core
