#include "cpu/machine/fault_handler.h"

#include <array>
#include <csignal>
#include <mutex>

#include "cpu/machine/arena.h"

namespace cudamem::cpu {
namespace {

constexpr uint64_t kSignalStackBytes = 128 << 10;

std::array<struct sigaction, NSIG> previousActions;
void (*abortIfInDeviceCode)() = nullptr;

void onFault(int signal, siginfo_t* info, void* context) {
  abortIfInDeviceCode();
  const struct sigaction& previous = previousActions[signal];
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    sigaction(signal, &previous, nullptr);
    // A faulty instruction runs again when this returns. A signal that was sent does not recur.
    if (info->si_code <= 0) raise(signal);
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
}

}  // namespace

void catchFaultsOnThisThread(void (*abortDeviceCode)()) {
  // The fault may be that the thread's own stack is full.
  const stack_t stack{.ss_sp = pointerTo(reserveAddresses(kSignalStackBytes, Placement::Sparse)),
                      .ss_size = kSignalStackBytes};
  sigaltstack(&stack, nullptr);

  static std::once_flag once;
  std::call_once(once, [&] {
    abortIfInDeviceCode = abortDeviceCode;
    struct sigaction action{};
    action.sa_sigaction = onFault;
    // The handler does not return to device code, so it must leave the signal unblocked.
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) {
      sigaction(signal, &action, &previousActions[signal]);
    }
  });
}

}  // namespace cudamem::cpu
