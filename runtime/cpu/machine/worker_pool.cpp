#include "cpu/machine/worker_pool.h"

#include <sched.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <thread>

#include "backend/backend.h"

namespace cudamem::cpu {

void WorkerPool::start(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  if (tasks_.size() > idle_) {
    ++idle_;
    std::thread([this] { work(); }).detach();
  }
  lock.unlock();
  hasTask_.notify_one();
}

void WorkerPool::work() {
  // The program's signal handlers do not expect to run on a kernel's stack.
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  pthread_setname_np(pthread_self(), core::kThreadName);
  std::fesetenv(FE_DFL_ENV);  // A program linked with -ffast-math flushes denormals.

  std::unique_lock lock(mutex_);
  while (true) {
    hasTask_.wait(lock, [&] { return !tasks_.empty(); });
    --idle_;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    ++idle_;
  }
}

unsigned usableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

}  // namespace cudamem::cpu
