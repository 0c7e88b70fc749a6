// The threads that run streams and blocks.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace cudamem::cpu {

// A task never waits for a thread, since the tasks that hold them all may be waiting for it. The
// pool grows instead. Its threads never end, so it must never be destroyed.
class WorkerPool {
 public:
  void start(std::function<void()> task);

 private:
  [[noreturn]] void work();

  std::mutex mutex_;
  std::condition_variable hasTask_;
  std::deque<std::function<void()>> tasks_;
  size_t idle_ = 0;
};

// How many cores this process may use.
unsigned usableCores();

}  // namespace cudamem::cpu
