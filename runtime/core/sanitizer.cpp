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

void Sanitizer::beforeStreamEnds(StreamHandle stream) {
  const StreamInfo info = process.backend.describeStream(stream);
  process.captures.end(info);
  process.order.forgetHandle(info.id);
}

void Sanitizer::beforeContextEnds(ContextId context) {
  const std::shared_ptr<Context> ending = contexts.find(context);
  if (ending == nullptr) return;
  waiter.drain(*ending);
  // A pool's memory outlives the context, so what we hold of it must go back.
  if (!process.order.mayRunKernels(context) && process.order.mayBeBusy(context) &&
      ending->device().synchronizeFor(Waiter::kBriefDrain) == kSuccess) {
    process.order.contextFinished(context, process.order.now());
  }
  allocator.returnToPools(*ending);
}

void Sanitizer::beforeDeviceIsReset(int ordinal) {
  const auto all = contexts.all();
  for (const std::shared_ptr<Context>& context : *all) {
    if (context->properties().ordinal == ordinal) beforeContextEnds(context->id());
  }
}

void Sanitizer::tick() {
  forEachRing(&RecordRing::poll);
  hangs.check();
}

void Sanitizer::catchUp() {
  const auto all = contexts.all();
  for (const std::shared_ptr<Context>& context : *all) {
    waiter.afterError(context.get(), waiter.synchronize(*context));
  }
  forEachRing(&RecordRing::flushWithCounts);
  apiErrors.flush();
}

bool Sanitizer::beforeCrash(const std::optional<HostFault>& fault) {
  forEachRing(&RecordRing::flushForCrash);
  apiErrors.flush();
  const uint64_t before = process.reporter.totalCount();
  if (fault) reportHostFault(process, *fault);
  publishTotals(process);
  return process.reporter.totalCount() != before;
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
  return exitStatus();
}

void Sanitizer::beforeAbruptExit() {
  // During an ordinary exit, CUDA may have shut down.
  if (process.isExiting) {
    forEachRing(&RecordRing::flushForCrash);
  } else {
    waiter.drain(Waiter::kBriefDrain);
  }
  apiErrors.flush();
  publishTotals(process);
}

std::optional<int> Sanitizer::exitStatus() const {
  if (process.reporter.totalCount() == 0 || process.options.exitcode == 0) return std::nullopt;
  return process.options.exitcode;
}

}  // namespace cudamem::core
