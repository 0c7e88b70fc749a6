#include "core/stacks/call_stack.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/stacks/python_frames.h"
#include "core/stacks/return_addresses.h"
#include "core/stacks/symboliser.h"
#include "support/hash.h"

namespace cudamem::core {
namespace {

constexpr uint32_t kTrackedDepth = 256;
constexpr size_t kKeptFrames = 32;
// Dozens of frames of a framework may lie between the user's call and CUDA.
constexpr size_t kKeptPythonFrames = 96;
// Recursion can make any number of stacks. Beyond this many, only the innermost frames are kept.
constexpr size_t kManyStacks = size_t{1} << 17;
constexpr size_t kFewFrames = 3;

struct CachedStack {
  uint64_t hash;
  StackId id;
};

// Has no destructor, so that it serves in static destructors too.
struct ThreadStack {
  uint32_t depth;
  std::array<const abi::HostFrame*, kTrackedDepth> frames;
  std::array<CachedStack, 128> cache;
};
thread_local ThreadStack threadStack;

// Seeds the hashes, so that raising it empties every thread's cache.
std::atomic<uint64_t> addressEpoch{1};

Frame copyOf(const abi::HostFrame& frame) {
  return {.file = frame.file != nullptr ? frame.file : "",
          .function = frame.function != nullptr ? frame.function : "",
          .line = frame.line,
          .column = frame.column,
          .isSystem = (frame.flags & abi::kSystemFrame) != 0};
}

}  // namespace

uint32_t pushFrame(const abi::HostFrame* frame) {
  ThreadStack& stack = threadStack;
  if (stack.depth < kTrackedDepth) stack.frames[stack.depth] = frame;
  return stack.depth++;
}

void popFrames(uint32_t depth) { threadStack.depth = depth; }

std::span<const abi::HostFrame* const> currentFrames() {
  const ThreadStack& stack = threadStack;
  // Deeper than that the innermost frames are missing, and the rest would mislead.
  return {stack.frames.data(), stack.depth <= kTrackedDepth ? stack.depth : 0};
}

StackDepot::StackDepot() {
  forgetAddresses();
  stacks_.emplace_back(&ids_.emplace(FrameList{}, 0).first->first);
}

StackId StackDepot::capture(const HostCall& call) {
  if (call.route == Route::Interposer) {
    std::array<PythonCall, kKeptPythonFrames> room;
    if (const auto calls = currentPythonCalls(room); !calls.empty()) return intern(calls);
    return internReturnAddresses(addressEpoch.load(std::memory_order_relaxed),
                                 [&](std::span<const uintptr_t> calls) { return intern(calls); });
  }
  std::array<const abi::HostFrame*, kKeptFrames> frames;
  size_t count = 0;
  if (call.site != nullptr) frames[count++] = &call.site->frame;
  const auto callers = currentFrames();
  for (size_t i = callers.size(); i > 0 && count < kKeptFrames; --i) {
    if (callers[i - 1] != nullptr) frames[count++] = callers[i - 1];
  }

  uint64_t hash = mix(0, addressEpoch.load(std::memory_order_relaxed));
  for (size_t i = 0; i < count; ++i) hash = mix(hash, reinterpret_cast<uintptr_t>(frames[i]));
  CachedStack& cached = threadStack.cache[hash % threadStack.cache.size()];
  if (cached.hash != hash) cached = {hash, intern({frames.data(), count})};
  return cached.id;
}

StackId StackDepot::intern(std::span<const abi::HostFrame* const> frames) {
  const std::lock_guard lock(mutex_);
  FrameList list;
  for (const abi::HostFrame* frame : frames) list.push_back(&*frames_.insert(copyOf(*frame)).first);
  return internLocked(std::move(list));
}

StackId StackDepot::intern(std::span<const PythonCall> calls) {
  uint64_t hash = 0;
  for (const PythonCall& call : calls) hash = mix(hash, fingerprintOf(call));
  const std::lock_guard lock(mutex_);
  if (const auto known = pythonIds_.find(hash); known != pythonIds_.end()) return known->second;
  if (pythonIds_.size() + pythonFrames_.size() >= kManyStacks) {
    pythonIds_.clear();
    pythonFrames_.clear();
  }
  FrameList list;
  for (const PythonCall& call : calls) {
    const Frame*& frame = pythonFrames_[fingerprintOf(call)];
    if (frame == nullptr) frame = &*frames_.insert(frameOf(call)).first;
    // Reports pass over the system's frames, and each would make stacks differ.
    if (list.empty() || !frame->isSystem) list.push_back(frame);
  }
  return pythonIds_[hash] = internLocked(std::move(list));
}

StackId StackDepot::internLocked(FrameList list) {
  if (stacks_.size() >= kManyStacks) list.resize(std::min(list.size(), kFewFrames));
  const auto [entry, isNew] = ids_.emplace(std::move(list), static_cast<StackId>(stacks_.size()));
  if (isNew) stacks_.emplace_back(&entry->first);
  return entry->second;
}

StackId StackDepot::intern(std::span<const uintptr_t> instructions) {
  const std::lock_guard lock(mutex_);
  if (stacks_.size() >= kManyStacks)
    instructions = instructions.first(std::min(instructions.size(), 2 * kFewFrames));
  const auto [entry, isNew] = unresolvedIds_.emplace(
      Instructions(instructions.begin(), instructions.end()), static_cast<StackId>(stacks_.size()));
  if (isNew) stacks_.emplace_back(&entry->first);
  return entry->second;
}

Stack StackDepot::stack(StackId id) const {
  std::unique_lock lock(mutex_);
  if (id >= stacks_.size()) return {};
  const auto stored = stacks_[id];
  lock.unlock();
  if (const auto* const* instructions = std::get_if<const Instructions*>(&stored)) {
    return symbolise(**instructions);
  }
  Stack result;
  for (const Frame* frame : *std::get<const FrameList*>(stored)) result.push_back(*frame);
  return result;
}

void StackDepot::forgetAddresses() { addressEpoch.fetch_add(1, std::memory_order_relaxed); }

}  // namespace cudamem::core
