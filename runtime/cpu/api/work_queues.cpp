#include "cpu/api/work_queues.h"

#include <algorithm>

#include "cpu/machine/machine.h"

namespace cudamem::cpu {

Marker WorkQueues::add(const std::shared_ptr<Queue>& queue, Work work, Markers after) {
  const std::scoped_lock lock(mutex_);
  for (Marker& marker : pendingLocked(queue.get())) {
    if (marker.queue != queue) after.push_back(std::move(marker));
  }
  queue->items_.push_back({std::move(work), std::move(after)});
  if (busy_.insert(queue).second) machine().workers.start([this, queue] { drain(queue); });
  return {queue, ++queue->added_};
}

Markers WorkQueues::pending(const Queue* queue) {
  const std::scoped_lock lock(mutex_);
  return pendingLocked(queue);
}

Markers WorkQueues::pendingLocked(const Queue* queue) const {
  const auto waitsFor = [&](const Queue& other) {
    if (queue == nullptr || queue == &other) return true;
    return queue->kind != other.kind && queue->kind != Queue::Kind::NonBlocking &&
           other.kind != Queue::Kind::NonBlocking;
  };
  Markers markers;
  for (const std::shared_ptr<Queue>& other : busy_) {
    if (waitsFor(*other)) markers.push_back({other, other->added_});
  }
  return markers;
}

bool WorkQueues::areReached(const Markers& markers) {
  return std::all_of(markers.begin(), markers.end(),
                     [](const Marker& marker) { return marker.queue->done_ >= marker.position; });
}

bool WorkQueues::wait(const Markers& markers, std::optional<std::chrono::milliseconds> limit) {
  std::unique_lock lock(mutex_);
  const auto isOver = [&] { return areReached(markers); };
  if (limit) return limit->count() == 0 ? isOver() : progressed_.wait_for(lock, *limit, isOver);
  progressed_.wait(lock, isOver);
  return true;
}

void WorkQueues::drain(const std::shared_ptr<Queue>& queue) {
  std::unique_lock lock(mutex_);
  while (!queue->items_.empty()) {
    Queue::Item item = std::move(queue->items_.front());
    queue->items_.pop_front();
    progressed_.wait(lock, [&] { return areReached(item.after); });
    lock.unlock();
    if (item.work && machine().fault() == core::kSuccess) item.work();
    item = {};
    lock.lock();
    ++queue->done_;
    progressed_.notify_all();
  }
  busy_.erase(queue);
}

}  // namespace cudamem::cpu
