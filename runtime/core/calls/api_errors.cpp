#include "core/calls/api_errors.h"

#include <algorithm>
#include <string_view>

#include "core/findings/live_memory.h"
#include "support/format.h"

namespace cudamem::core {
namespace {

constexpr Status kPeerAccessAlreadyEnabled = 704;

// These say how things stand, and not that something went wrong.
bool isHarmless(Status status) {
  return status == kNotReady || status == kShuttingDown || status == kPeerAccessAlreadyEnabled;
}

// A wrapper that only returns the result leaves the question to its caller.
bool isDiscarded(const abi::CallSite& site) {
  uint32_t flags = site.frame.flags;
  const auto frames = currentFrames();
  for (size_t i = frames.size(); (flags & abi::kResultReturned) != 0 && i > 0; --i) {
    flags = frames[i - 1]->flags;
  }
  return (flags & abi::kResultDiscarded) != 0;
}

}  // namespace

void ApiErrorLog::onFailure(const HostCall& call, Status status) {
  const ApiErrors policy = parts_.options.api_errors;
  const std::thread::id thread = std::this_thread::get_id();
  const std::string_view name = call.name;
  if (policy == ApiErrors::None || !call.canBeAltered() || isHarmless(status)) return;

  const bool isUnseen = call.site != nullptr && isDiscarded(*call.site);
  if (name == "cudaGetLastError" || name == "cudaPeekAtLastError") {
    if (isUnseen && name == "cudaPeekAtLastError") return;
    settle([&](const Failure& each) { return each.thread == thread; },
           isUnseen ? kSuccess : status);
    return;
  }
  if (call.api == Api::Runtime) {
    settle([&](const Failure& each) { return each.thread == thread && each.status != status; },
           kSuccess);
  }
  if (callNotes().isExplained || (policy == ApiErrors::Unchecked && !isUnseen)) return;

  const StackId stack = parts_.stacks.capture(call);
  // The driver API has no last error to look at later.
  if (policy == ApiErrors::All || call.api == Api::Driver) {
    parts_.findings.report(describe(call, status, stack));
    return;
  }
  const std::lock_guard lock(mutex_);
  const auto repeat = std::ranges::find_if(
      waiting_, [&](const Failure& each) { return each.thread == thread && each.stack == stack; });
  if (repeat != waiting_.end()) {
    ++repeat->finding.count;
  } else {
    waiting_.push_back({thread, status, stack, describe(call, status, stack)});
  }
}

Finding ApiErrorLog::describe(const HostCall& call, Status status, StackId stack) const {
  Finding finding{
      .kind = Kind::ApiError, .stack = parts_.stacks.stack(stack), .operation = call.name};
  finding.message = fmt::format(
      "{} failed with {}{}", call.name,
      parts_.backend.describeError(status, call.api, call.module()),
      call.site != nullptr && isDiscarded(*call.site) ? ", and the result is ignored" : "");
  if (status == kOutOfMemory)
    finding.notes = explainOutOfMemory(parts_.memory, parts_.findings, callNotes().askedBytes);
  return finding;
}

void ApiErrorLog::settle(FunctionRef<bool(const Failure&)> isOver, Status seen) {
  std::vector<Finding> unseen;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(waiting_, [&](const Failure& failure) {
      if (!isOver(failure)) return false;
      if (failure.status != seen) unseen.push_back(failure.finding);
      return true;
    });
  }
  for (const Finding& finding : unseen) parts_.findings.report(finding);
}

void ApiErrorLog::flush() {
  settle([](const Failure&) { return true; }, kSuccess);
}

}  // namespace cudamem::core
