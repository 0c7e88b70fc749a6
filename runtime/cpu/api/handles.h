// The objects that a program holds handles to.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

namespace cudamem::cpu {

// A stale or made-up handle finds nothing. Thread-safe.
template <class Handle, class Object>
class Handles {
 public:
  static Handle handleOf(Object* object) { return reinterpret_cast<Handle>(object); }

  Handle add(std::shared_ptr<Object> object) {
    const Handle handle = handleOf(object.get());
    const std::scoped_lock lock(mutex_);
    objects_[handle] = std::move(object);
    return handle;
  }

  std::shared_ptr<Object> find(Handle handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = objects_.find(handle);
    return found != objects_.end() ? found->second : nullptr;
  }

  bool remove(Handle handle) {
    const std::scoped_lock lock(mutex_);
    return objects_.erase(handle) != 0;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    objects_.clear();
  }

 private:
  std::mutex mutex_;
  std::unordered_map<Handle, std::shared_ptr<Object>> objects_;
};

}  // namespace cudamem::cpu
