#include "core/sanitizer.h"

namespace cudamem::core {

Sanitizer::Sanitizer(Options options, Backend& backend, std::function<void()> onContextOpened)
    : process(std::move(options), backend), contexts(process, std::move(onContextOpened)) {}

void Sanitizer::afterFailure(const HostCall& /*call*/, Status status) {
  if (isSticky(status)) waiter.afterError(contexts.current(), status);
}

void Sanitizer::forgetImages() {
  const auto all = contexts.all();
  for (const std::shared_ptr<Context>& context : *all) context->kernels().forgetImages();
}

void Sanitizer::beginExit() {
  process.isExiting = true;
  waiter.drain();
}

std::optional<int> Sanitizer::endExit() {
  const auto all = contexts.all();
  for (const std::shared_ptr<Context>& context : *all) {
    if (RecordRing* ring = context->ring()) ring->flush();
  }
  process.reporter.printSummary(process.launches.count());
  if (process.reporter.totalCount() == 0 || process.options.exitcode == 0) return std::nullopt;
  return process.options.exitcode;
}

}  // namespace cudamem::core
