#include "intercept/startup/watcher.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>

#include "intercept/handlers/guarded.h"

namespace cudamem::intercept {
namespace {

constexpr long kNsPerSecond = 1'000'000'000;
constexpr long kTickNs = kNsPerSecond / 10;

struct Watcher {
  core::Sanitizer* sanitizer = nullptr;
  std::atomic<pid_t> process = 0;  // The one in which the thread runs.
  std::atomic<pthread_t> thread = 0;
  sem_t hasJob{};
  std::atomic<bool> isTaken = false;  // The next two are in use.
  std::atomic<void (*)(void*)> job = nullptr;
  std::atomic<void*> argument = nullptr;
  std::mutex tickMutex;
  bool isQuiet = false;
};
constinit Watcher watcher;

bool isWokenForJob() {
  timespec deadline{};
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  deadline.tv_sec += (deadline.tv_nsec + kTickNs) / kNsPerSecond;
  deadline.tv_nsec = (deadline.tv_nsec + kTickNs) % kNsPerSecond;
  return sem_clockwait(&watcher.hasJob, CLOCK_MONOTONIC, &deadline) == 0;
}

// After pthread_exit in main, a process ends with its last thread. Ours must not count.
bool hasProgramNoThreadLeft() {
  char link = 0;
  if (readlink("/proc/self/exe", &link, 1) >= 0) return false;  // The first thread is alive.
  std::error_code error;
  const std::filesystem::directory_iterator threads("/proc/self/task", error);
  for (const std::filesystem::directory_entry& thread : threads) {
    // "17 (name) Z ..."
    std::string status;
    std::getline(std::ifstream(thread.path() / "stat"), status);
    const size_t nameEnd = status.rfind(')');
    if (nameEnd == std::string::npos) return false;
    const bool isOurs = status.substr(0, nameEnd).ends_with(std::string("(") + core::kThreadName);
    if (!isOurs && !status.substr(nameEnd).starts_with(") Z")) return false;
  }
  return !error;
}

void watch() {
  pthread_setname_np(pthread_self(), core::kThreadName);
  watcher.thread = pthread_self();
  bool hasBegunExit = false;
  while (true) {
    if (isWokenForJob()) {
      watcher.job.load()(watcher.argument);
      watcher.job = nullptr;
      continue;
    }
    const std::lock_guard lock(watcher.tickMutex);
    if (watcher.isQuiet) continue;
    watcher.sanitizer->tick();
    if (!hasBegunExit && hasProgramNoThreadLeft()) {
      hasBegunExit = true;
      std::thread([] { std::exit(0); }).detach();
    }
  }
}

}  // namespace

void startWatcher(core::Sanitizer& sanitizer) {
  watcher.sanitizer = &sanitizer;
  sem_init(&watcher.hasJob, 0, 0);
  // The program's signals are for its own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([] { guarded(watch); }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  watcher.process = getpid();
}

bool runOnWatcher(void (*job)(void*), void* argument, std::chrono::seconds patience) {
  if (watcher.process != getpid() || pthread_equal(watcher.thread, pthread_self()) != 0)
    return false;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto waitUntil = [&](auto isDone) {
    const timespec millisecond{0, kNsPerSecond / 1000};
    while (!isDone()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      nanosleep(&millisecond, nullptr);
    }
    return true;
  };
  if (!waitUntil([] { return !watcher.isTaken.exchange(true); })) return true;
  watcher.argument = argument;
  watcher.job = job;
  sem_post(&watcher.hasJob);
  if (waitUntil([] { return watcher.job == nullptr; })) watcher.isTaken = false;
  return true;
}

void quietWatcher() {
  const std::lock_guard lock(watcher.tickMutex);
  watcher.isQuiet = true;
}

void watcherBeforeFork() { watcher.tickMutex.lock(); }
void watcherAfterFork() { watcher.tickMutex.unlock(); }

}  // namespace cudamem::intercept
