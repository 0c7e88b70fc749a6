#include "intercept/startup/endings.h"

#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "intercept/handlers/guarded.h"
#include "intercept/startup/imports.h"
#include "intercept/startup/instance.h"
#include "intercept/startup/watcher.h"
#include "support/align.h"

namespace cudamem::intercept {
namespace {

constexpr int kFatalSignals[] = {SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM};
// The thread that crashed may hold a lock that reporting needs.
constexpr std::chrono::seconds kCrashPatience{3};
// Reading a large program's line tables takes a while.
constexpr std::chrono::seconds kFaultPatience{20};

// A child of vfork shares our memory, and has no findings.
constinit pid_t owner = 0;

std::optional<int> finishAbruptly() {
  core::Sanitizer* running = sanitizerIfStarted();
  if (running == nullptr || getpid() != owner) return std::nullopt;
  // The caller may be a signal handler.
  const auto finish = [](void* sanitizer) {
    static_cast<core::Sanitizer*>(sanitizer)->beforeAbruptExit();
  };
  if (!runOnWatcher(finish, running, core::Waiter::kBriefDrain + kCrashPatience)) {
    guarded([&] { finish(running); });
  }
  return running->exitStatus();
}

[[noreturn]] void exitAbruptly(int status) { _exit(finishAbruptly().value_or(status)); }

// Registered before the program's own handlers, it runs after them.
__attribute__((constructor)) void catchQuickExit() {
  std::at_quick_exit([] {
    if (const std::optional<int> status = finishAbruptly()) _exit(*status);
  });
}

std::optional<abi::AccessKind> accessIn([[maybe_unused]] const ucontext_t& context) {
#ifdef __x86_64__
  constexpr greg_t kWasWrite = 2;
  return (context.uc_mcontext.gregs[REG_ERR] & kWasWrite) != 0 ? abi::AccessKind::Write
                                                               : abi::AccessKind::Read;
#else
  return std::nullopt;
#endif
}

// Leaves out the frames of the signal's handler.
void addInstructions(core::HostFault& fault) {
  std::span<uintptr_t> room = fault.instructions;
  const auto add = [](_Unwind_Context* frame, void* data) {
    auto& left = *static_cast<std::span<uintptr_t>*>(data);
    int wasInterrupted = 0;
    const uintptr_t next = _Unwind_GetIPInfo(frame, &wasInterrupted);
    if (wasInterrupted == 0 && left.size() == core::HostFault().instructions.size())
      return _URC_NO_REASON;
    left.front() = wasInterrupted != 0 || next == 0 ? next : next - 1;
    left = left.subspan(1);
    return left.empty() ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  _Unwind_Backtrace(add, &room);
}

// Little is safe in a handler, so it leaves the work to the watcher.
void dieOf(int number, const std::optional<core::HostFault>& fault) {
  const int savedErrno = errno;
  struct Crash {
    core::Sanitizer* sanitizer;
    std::optional<core::HostFault> fault;
    std::atomic<bool> isExplained = false;
  } crash{sanitizerIfStarted(), fault};
  const auto explain = [](void* data) {
    auto& what = *static_cast<Crash*>(data);
    what.isExplained = what.sanitizer->beforeCrash(what.fault);
  };
  if (crash.sanitizer != nullptr)
    runOnWatcher(explain, &crash, fault ? kFaultPatience : kCrashPatience);
  if (const auto status = crash.isExplained ? crash.sanitizer->exitStatus() : std::nullopt)
    _exit(*status);
  std::signal(number, SIG_DFL);
  std::raise(number);
  errno = savedErrno;
}

void onFault(int number, siginfo_t* info, void* context) {
  // Not one that was sent, nor a null pointer's.
  if (info->si_code <= 0 || core::addressOf(info->si_addr) < abi::kNullPageBytes)
    return dieOf(number, {});
  core::HostFault fault{core::addressOf(info->si_addr),
                        accessIn(*static_cast<ucontext_t*>(context))};
  // A damaged stack may crash the unwinder, so it is not tried on a fault that is none of ours.
  const auto isOurs = [](void* data) {
    auto& address = *static_cast<uint64_t*>(data);
    if (!sanitizerIfStarted()->memory.find(address)) address = 0;
  };
  uint64_t known = fault.address;
  if (sanitizerIfStarted() == nullptr || !runOnWatcher(isOurs, &known, kCrashPatience) ||
      known == 0) {
    return dieOf(number, {});
  }
  addInstructions(fault);
  dieOf(number, fault);
}

}  // namespace

void catchAbruptExits() {
  owner = getpid();
  const auto* replacement = reinterpret_cast<const void*>(&exitAbruptly);
  const Redirection exits[] = {{"_exit", reinterpret_cast<const void*>(&_exit), replacement},
                               {"_Exit", reinterpret_cast<const void*>(&_Exit), replacement}};
  redirectImports(exits);
}

void catchFatalSignals() {
  for (const int number : kFatalSignals) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = [](int caught) { dieOf(caught, {}); };
    action.sa_flags = SA_ONSTACK;
    if (number == SIGSEGV || number == SIGBUS) {
      action.sa_sigaction = onFault;
      action.sa_flags |= SA_SIGINFO;
    }
    sigaction(number, &action, nullptr);
  }
}

}  // namespace cudamem::intercept
