#include "intercept/routes/watched_call.h"

#include <pthread.h>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <utility>

namespace cudamem::intercept {
namespace {

using Fiber = boost::context::fiber;
using Stack = boost::context::stack_context;

// As much as a thread's own, since handlers call the driver. Only what is used takes memory.
boost::context::protected_fixedsize_stack stacks() { return {8 * core::kMiB}; }

struct Watch {
  Stack stack = stacks().allocate();
  Fiber other;  // The side that is not running.
  std::optional<Status> result;
  bool isActive = false;
};

struct BorrowedStack {
  Stack stack;
  [[nodiscard]] Stack allocate() const { return stack; }
  void deallocate(Stack& /*stack*/) const {}
};

constinit thread_local Watch* watch = nullptr;

// A key's destructor runs for every thread but the first, whose exit handlers may call the driver.
Watch* newWatch() {
  static const pthread_key_t kKey = [] {
    pthread_key_t key{};
    pthread_key_create(&key, [](void* /*value*/) {
      if (watch->isActive) return;
      stacks().deallocate(watch->stack);
      delete std::exchange(watch, nullptr);
    });
    return key;
  }();
  auto* fresh = new Watch;
  pthread_setspecific(kKey, fresh);
  return fresh;
}

Status waitForResult() {
  if (!watch->result) watch->other = std::move(watch->other).resume();
  return watch->result.value_or(core::kSuccess);
}

}  // namespace

void beginWatchedCall(core::Sanitizer& sanitizer, const Handling& handling, const void* arguments,
                      const abi::CallSite* origin) {
  if (watch == nullptr) watch = newWatch();
  watch->isActive = true;
  watch->result.reset();
  pendingCall() = {&sanitizer,
                   {.name = handling.name.c_str(),
                    .api = handling.api,
                    .site = origin,
                    .route = core::Route::Observer},
                   reinterpret_cast<void*>(&waitForResult),
                   handling.defaultStream};
  const auto run = [&handling, arguments](Fiber&& caller) {
    watch->other = std::move(caller);
    handling.interceptor->runPacked(static_cast<const std::byte*>(arguments));
    return std::move(watch->other);
  };
  watch->other = Fiber(std::allocator_arg, BorrowedStack{watch->stack}, run).resume();
}

void endWatchedCall(Status result) {
  watch->result = result;
  if (watch->other) watch->other = std::move(watch->other).resume();
  watch->isActive = false;
}

bool isWatchingCall() { return watch != nullptr && watch->isActive; }

}  // namespace cudamem::intercept
