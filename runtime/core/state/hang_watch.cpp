#include "core/state/hang_watch.h"

#include "report/report_wording.h"
#include "support/format.h"

namespace cudamem::core {

HangWatch::Scope::Scope(HangWatch& watch, ContextState& context, const Launch& launch) {
  if (watch.parts_.options.hang_s.count() <= 0 || launch.stream.id == 0) return;
  const EventHandle before = context.device().recordEvent(launch.stream.handle);
  if (before == nullptr) return;
  const std::lock_guard lock(watch.mutex_);
  watched_ = &watch.watched_.emplace_back();
  watched_->context = watch.contexts_.find(context.id());
  watched_->launch = launch;
  watched_->before = before;
}

HangWatch::Scope::~Scope() {
  if (watched_ == nullptr) return;
  watched_->after = watched_->context->device().recordEvent(watched_->launch.stream.handle);
  watched_->isIssued = true;
}

void HangWatch::check() {
  const std::lock_guard lock(mutex_);
  watched_.remove_if([&](Watched& watched) { return isOver(watched); });
}

bool HangWatch::isOver(Watched& watched) {
  Device& device = watched.context->device();
  if (watched.isIssued &&
      (watched.after == nullptr || device.queryEvent(watched.after) != kNotReady)) {
    device.releaseEvent(watched.before);
    device.releaseEvent(watched.after);
    return true;
  }
  if (!watched.seenRunning && device.queryEvent(watched.before) == kSuccess) {
    watched.seenRunning = Clock::now();
  }
  const Seconds limit = parts_.options.hang_s;
  if (watched.isReported || !watched.seenRunning || Clock::now() - *watched.seenRunning < limit) {
    return false;
  }

  watched.isReported = true;
  Finding finding{.kind = Kind::Hang,
                  .kernel = demangle(watched.launch.kernel->name),
                  .launch = parts_.findings.describe(watched.launch)};
  finding.stack = finding.launch->stack;
  finding.message =
      fmt::format("{} is still running after {} s", shortName(finding.kernel), limit.count());
  finding.notes.emplace_back(
      "look for a loop that cannot end, a flag that nothing sets, or a barrier that only some "
      "threads reach; cuda-gdb can attach and show where the threads are");
  parts_.findings.report(finding);
  return false;
}

}  // namespace cudamem::core
