// Delivers the calls that reach our stand-in for the driver. See abi/interposer.h.

#include <algorithm>
#include <mutex>

#pragma GCC visibility push(default)
#include "abi/interposer.h"
#pragma GCC visibility pop
#include "intercept/handlers/interceptor.h"
#include "intercept/routes/compilers.h"
#include "intercept/startup/lifecycle.h"

namespace cudamem::intercept {
namespace {

struct Attachment : Handling {
  void* real = nullptr;
  // cudart loads a program's code inside other calls, such as a launch that we are handling.
  bool mayBeNested = false;
};

const Attachment* attach(const char* symbol, void* real) {
  wantRewriting();
  static constinit std::once_flag once;
  std::call_once(once, watchCompilers);
  const Handling handling = handlingOf(symbol);
  if (handling.interceptor == nullptr) return nullptr;
  const bool isAboutImages = std::ranges::any_of(
      imageInterceptors(), [&](const Interceptor& row) { return &row == handling.interceptor; });
  return new Attachment{handling, real, isAboutImages};
}

void* enter(const Attachment& attachment) {
  if (OwnCalls::areUnderWay() && !attachment.mayBeNested) return attachment.real;
  core::Sanitizer* running = sanitizerIfStarted();
  if (running == nullptr) running = guarded(sanitizerIfCudaIsUp);
  if (running == nullptr || running->rewriter == nullptr) return attachment.real;
  core::callNotes() = {};
  pendingCall() = {
      running,
      {.name = attachment.name.c_str(), .api = core::Api::Driver, .route = core::Route::Interposer},
      attachment.real,
      attachment.defaultStream};
  return attachment.interceptor->function;
}

}  // namespace
}  // namespace cudamem::intercept

const void* __cudamem_driver_attach(const char* symbol, void* real) {
  return cudamem::intercept::guarded([&] { return cudamem::intercept::attach(symbol, real); });
}

void* __cudamem_driver_enter(const void* attachment) {
  return cudamem::intercept::enter(*static_cast<const cudamem::intercept::Attachment*>(attachment));
}
