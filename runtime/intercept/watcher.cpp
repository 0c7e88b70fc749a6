#include "intercept/watcher.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <mutex>
#include <thread>

#include "intercept/guarded.h"

namespace cudamem::intercept {
namespace {

constexpr int kFatalSignals[] = {SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM};
constexpr long kNsPerSecond = 1'000'000'000;
constexpr long kTickNs = kNsPerSecond / 10;
// The thread that crashed may hold a lock that reporting needs.
constexpr int kCrashPatienceMs = 3000;

struct Watcher {
  core::Sanitizer* sanitizer = nullptr;
  std::atomic<pid_t> process = 0;  // The one in which the thread runs.
  sem_t crashing{};
  std::atomic<bool> hasFlushed = false;
  std::mutex tickMutex;
  bool isQuiet = false;
};
constinit Watcher watcher;

bool isWokenByCrash() {
  timespec deadline{};
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  deadline.tv_sec += (deadline.tv_nsec + kTickNs) / kNsPerSecond;
  deadline.tv_nsec = (deadline.tv_nsec + kTickNs) % kNsPerSecond;
  return sem_clockwait(&watcher.crashing, CLOCK_MONOTONIC, &deadline) == 0;
}

void watch() {
  pthread_setname_np(pthread_self(), "cudamem");
  while (!isWokenByCrash()) {
    const std::lock_guard lock(watcher.tickMutex);
    if (!watcher.isQuiet) watcher.sanitizer->tick();
  }
  watcher.sanitizer->beforeCrash();
  watcher.hasFlushed = true;
}

// Little is safe in a handler, so it leaves the work to the thread.
void onFatalSignal(int number) {
  const int savedErrno = errno;
  if (watcher.process == getpid()) {
    sem_post(&watcher.crashing);
    const timespec millisecond{0, kNsPerSecond / 1000};
    for (int waited = 0; waited < kCrashPatienceMs && !watcher.hasFlushed; ++waited) {
      nanosleep(&millisecond, nullptr);
    }
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
  errno = savedErrno;
}

void startThread() {
  sem_init(&watcher.crashing, 0, 0);
  // The program's signals are for its own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([] { guarded(watch); }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  watcher.process = getpid();
}

}  // namespace

void startWatcher(core::Sanitizer& sanitizer) {
  watcher.sanitizer = &sanitizer;
  startThread();
  for (const int number : kFatalSignals) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = onFatalSignal;
    action.sa_flags = SA_ONSTACK;
    sigaction(number, &action, nullptr);
  }
}

void quietWatcher() {
  const std::lock_guard lock(watcher.tickMutex);
  watcher.isQuiet = true;
}

void watcherBeforeFork() { watcher.tickMutex.lock(); }
void watcherAfterFork() { watcher.tickMutex.unlock(); }

void restartWatcherInChild() {
  if (watcher.sanitizer != nullptr) startThread();
}

}  // namespace cudamem::intercept
