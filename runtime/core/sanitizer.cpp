#include "core/sanitizer.h"

#include "core/live_memory.h"
#include "core/totals.h"

namespace cudamem::core {

Sanitizer::Sanitizer(Options options, Backend& backend, std::function<void()> onContextOpened)
    : process(std::move(options), backend), contexts(process, std::move(onContextOpened)) {}

void Sanitizer::afterFailure(const HostCall& call, Status status) {
  if (status == kNotReady) return;
  Context* context = contexts.current();
  if (isSticky(status)) {
    waiter.afterError(context, status, call);
  } else if (context == nullptr || !context->isDead()) {
    apiErrors.onFailure(call, status);
  }
}

void Sanitizer::forEachRing(void (RecordRing::*action)()) {
  const auto all = contexts.all();
  for (const std::shared_ptr<Context>& context : *all) {
    if (RecordRing* ring = context->ring()) (ring->*action)();
  }
}

void Sanitizer::forgetImage(const void* handle) {
  const auto all = contexts.all();
  for (const std::shared_ptr<Context>& context : *all) {
    if (context->kernels().knowsImage(handle)) context->kernels().forgetImages();
  }
}

void Sanitizer::tick() {
  forEachRing(&RecordRing::poll);
  hangs.check();
}

void Sanitizer::catchUp() {
  const auto all = contexts.all();
  for (const std::shared_ptr<Context>& context : *all) {
    if (process.openCaptures == 0) waiter.afterError(context.get(), waiter.synchronize(*context));
  }
  forEachRing(&RecordRing::flushWithCounts);
  apiErrors.flush();
}

void Sanitizer::beforeCrash() {
  forEachRing(&RecordRing::flushForCrash);
  apiErrors.flush();
  publishTotals(process);
}

void Sanitizer::afterForkInChild() { forEachRing(&RecordRing::forgetFindings); }

void Sanitizer::forgetImages() {
  const auto all = contexts.all();
  for (const std::shared_ptr<Context>& context : *all) context->kernels().forgetImages();
}

void Sanitizer::beginExit() {
  process.isExiting = true;
  waiter.drain();
}

std::optional<int> Sanitizer::endExit() {
  forEachRing(&RecordRing::flush);
  apiErrors.flush();
  if (process.options.leaks) reportLeaks(process);
  publishTotals(process);
  if (process.reporter.totalCount() == 0 || process.options.exitcode == 0) return std::nullopt;
  return process.options.exitcode;
}

}  // namespace cudamem::core
