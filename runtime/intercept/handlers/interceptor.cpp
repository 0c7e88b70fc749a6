#include "intercept/handlers/interceptor.h"

namespace cudamem::intercept {
namespace {

const Interceptor* findInterceptor(std::string_view symbol) {
  for (const auto family : {allocationInterceptors(), copyInterceptors(), graphInterceptors(),
                            imageInterceptors(), launchInterceptors(), lifetimeInterceptors(),
                            queryInterceptors(), textureInterceptors(), waitInterceptors()}) {
    for (const Interceptor& row : family) {
      if (symbol == row.symbol) return &row;
    }
  }
  return nullptr;
}

}  // namespace

PendingCall& pendingCall() {
  constinit static thread_local PendingCall pending{};
  return pending;
}

Handling handlingOf(std::string_view symbol) {
  Handling handling;
  if (symbol.ends_with("_ptds") || symbol.ends_with("_ptsz")) {
    handling.defaultStream = core::kPerThreadStream;
    symbol = symbol.substr(0, symbol.rfind('_'));
  }
  handling.name = symbol.substr(0, symbol.rfind("_v"));
  if (!symbol.starts_with("cuda")) handling.api = core::Api::Driver;
  handling.interceptor = findInterceptor(symbol);
  return handling;
}

}  // namespace cudamem::intercept
