#include "core/stacks/live_frame.h"

#include <unwind.h>

#include "abi/records.h"
#include "support/align.h"

namespace cudamem::core {
namespace {

abi::AddressRange stackOfThread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  size_t sizeBytes = 0;
  pthread_attr_getstack(&attributes, &low, &sizeBytes);
  pthread_attr_destroy(&attributes);
  return {addressOf(low), addressOf(low) + sizeBytes};
}

// From here to the thread's first frame. Empty on a fiber.
abi::AddressRange stackInUse() {
  thread_local const abi::AddressRange kWhole = stackOfThread();
  const uint64_t here = addressOf(__builtin_frame_address(0));
  return {here >= kWhole.begin && here < kWhole.end ? here : kWhole.end, kWhole.end};
}

}  // namespace

bool isOnOwnStack(uint64_t address) {
  const auto [begin, end] = stackInUse();
  return address >= begin && address < end;
}

std::optional<LiveFrame> LiveFrame::holding(uint64_t address) {
  struct Search {
    uint64_t address;
    LiveFrame frame;
  } search{address};
  // For each frame the unwinder gives its own stack pointer, which is the top of the one before.
  const auto visit = [](_Unwind_Context* context, void* data) {
    auto& [wanted, frame] = *static_cast<Search*>(data);
    if (_Unwind_GetCFA(context) <= wanted) {
      frame.function_ = _Unwind_GetRegionStart(context);
      return _URC_NO_REASON;
    }
    frame.top_ = _Unwind_GetCFA(context);
    frame.returnAddress_ = _Unwind_GetIP(context);
    return _URC_END_OF_STACK;
  };
  if (isOnOwnStack(address)) _Unwind_Backtrace(visit, &search);
  return search.frame.returnAddress_ != 0 ? std::optional(search.frame) : std::nullopt;
}

bool LiveFrame::hasReturned() const {
  const auto [begin, end] = stackInUse();
  if (pthread_equal(thread_, pthread_self()) == 0 || begin == end || top_ >= end) return false;
  // On x86-64 a call pushes the return address just below the caller's stack pointer.
  const uint64_t slot = top_ - sizeof(uint64_t);
  if (slot < begin) return true;
  if (*reinterpret_cast<const uint64_t*>(slot) == returnAddress_) return false;
  const std::optional<LiveFrame> now = holding(slot);
  return now && now->returnAddress_ != returnAddress_ &&
         (now->top_ != top_ || now->function_ != function_);
}

}  // namespace cudamem::core
