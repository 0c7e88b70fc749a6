#include "core/sanitizer.h"

#include "core/findings/live_memory.h"

namespace cudamem::core {

Sanitizer::Sanitizer(Options settings, Backend& chosenBackend,
                     std::function<void()> onContextOpened, Rewriter* chosenRewriter)
    : options(std::move(settings)),
      backend(chosenBackend),
      rewriter(chosenRewriter),
      contexts({options,
                backend,
                memory,
                order,
                fences,
                captures,
                {options,
                 backend,
                 memory,
                 order,
                 {options, sites, memory, launches, rewriter},
                 {options, reporter, sites},
                 {options,
                  reporter,
                  sites,
                  memory,
                  order,
                  launches,
                  findings,
                  {backend, sites, memory, launches, findings}},
                 {options, memory, order, findings}}},
               std::move(onContextOpened)) {
  if (backend.hasNoOtherMemory()) memory.setObservation(Observation::FromTheStart);
}

void Sanitizer::afterFailure(const HostCall& call, Status status) {
  if (status == kNotReady) return;
  ContextState* context = contexts.current();
  if (isSticky(status)) {
    waiter.afterError(context, status, call);
  } else if (context == nullptr || !context->isDead()) {
    apiErrors.onFailure(call, status);
  }
}

void Sanitizer::forEachRing(void (RecordRing::*action)()) {
  const auto all = contexts.all();
  for (const std::shared_ptr<ContextState>& context : *all) {
    if (RecordRing* ring = context->ring()) (ring->*action)();
  }
}

void Sanitizer::forgetImage(const void* handle) {
  const auto all = contexts.all();
  for (const std::shared_ptr<ContextState>& context : *all) context->kernels().forgetImage(handle);
  if (rewriter != nullptr) rewriter->images.remove(handle);
}

void Sanitizer::beforeStreamEnds(StreamHandle stream) {
  const StreamInfo info = backend.describeStream(stream);
  captures.end(info);
  order.forgetHandle(info.id);
}

void Sanitizer::beforeContextEnds(ContextId context) {
  const std::shared_ptr<ContextState> ending = contexts.find(context);
  if (ending == nullptr) return;
  waiter.drain(*ending);
  // A pool's memory outlives the context, so what we hold of it must go back.
  if (!order.mayRunKernels(context) && order.mayBeBusy(context) &&
      ending->device().synchronizeFor(Waiter::kBriefDrain) == kSuccess) {
    order.contextFinished(context, order.now());
  }
  allocator.returnToPools(*ending);
}

void Sanitizer::beforeDeviceIsReset(int ordinal) {
  const auto all = contexts.all();
  for (const std::shared_ptr<ContextState>& context : *all) {
    if (context->properties().ordinal == ordinal) beforeContextEnds(context->id());
  }
}

void Sanitizer::tick() {
  forEachRing(&RecordRing::poll);
  const auto all = contexts.all();
  for (const std::shared_ptr<ContextState>& context : *all) {
    if (!isExiting) context->guards().poll();
  }
  hangs.check();
}

void Sanitizer::catchUp() {
  const auto all = contexts.all();
  for (const std::shared_ptr<ContextState>& context : *all) {
    waiter.afterError(context.get(), waiter.synchronize(*context));
  }
  forEachRing(&RecordRing::flushWithCounts);
  apiErrors.flush();
}

bool Sanitizer::beforeCrash(const std::optional<HostFault>& fault) {
  forEachRing(&RecordRing::flushForCrash);
  apiErrors.flush();
  const uint64_t before = reporter.totalCount();
  if (fault) reportHostFault(memory, findings, *fault);
  findings.publishTotals();
  return reporter.totalCount() != before;
}

void Sanitizer::forgetImages() {
  const auto all = contexts.all();
  for (const std::shared_ptr<ContextState>& context : *all) context->kernels().forgetImages();
}

void Sanitizer::beginExit() {
  isExiting = true;
  waiter.drain();
}

std::optional<int> Sanitizer::endExit() {
  forEachRing(&RecordRing::flush);
  apiErrors.flush();
  if (options.leaks) reportLeaks(memory, findings);
  findings.publishTotals();
  return exitStatus();
}

void Sanitizer::beforeAbruptExit() {
  // During an ordinary exit, CUDA may have shut down.
  if (isExiting) {
    forEachRing(&RecordRing::flushForCrash);
  } else {
    waiter.drain(Waiter::kBriefDrain);
  }
  apiErrors.flush();
  findings.publishTotals();
}

std::optional<int> Sanitizer::exitStatus() const {
  if (reporter.totalCount() == 0 || options.exitcode == 0) return std::nullopt;
  return options.exitcode;
}

}  // namespace cudamem::core
