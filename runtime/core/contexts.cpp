#include "core/contexts.h"

#include <algorithm>

#include "core/unique_id.h"

namespace cudamem::core {
namespace {

struct CachedContext {
  uint64_t instance;
  ContextId id;
  Context* context;
};
constinit thread_local CachedContext cached{};

}  // namespace

Contexts::Contexts(Process& process, std::function<void()> onOpen)
    : process_(process),
      onOpen_(std::move(onOpen)),
      instance_(uniqueId()),
      list_(std::make_shared<List>()) {}

Context* Contexts::current() {
  const ContextId id = process_.backend.currentContext();
  if (id == 0) return nullptr;
  if (cached.id == id && cached.instance == instance_) return cached.context;
  Context* context = find(id).get();
  if (context == nullptr) context = open(id);
  if (context != nullptr) cached = {instance_, id, context};
  return context;
}

Context* Contexts::open(ContextId id) {
  sweep();  // Code that we did not compile may have reset the device.
  const std::lock_guard openLock(openMutex_);
  if (const std::shared_ptr<Context> opened = find(id)) return opened.get();
  std::unique_ptr<Device> device = process_.backend.openDevice();
  if (device == nullptr) return nullptr;
  const auto context = std::make_shared<Context>(process_, id, std::move(device));
  {
    const std::lock_guard lock(mutex_);
    auto list = std::make_shared<List>(*list_);
    list->push_back(context);
    list_ = std::move(list);
  }
  onOpen_();
  return context.get();
}

std::shared_ptr<Context> Contexts::find(ContextId id) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(*list_, id, &Context::id);
  return found != list_->end() ? *found : nullptr;
}

std::shared_ptr<const Contexts::List> Contexts::all() const {
  const std::lock_guard lock(mutex_);
  return list_;
}

void Contexts::sweep() {
  const std::lock_guard openLock(openMutex_);
  const auto before = all();
  auto kept = std::make_shared<List>();
  for (const std::shared_ptr<Context>& context : *before) {
    if (context->device().exists()) {
      kept->push_back(context);
      continue;
    }
    if (RecordRing* ring = context->ring()) ring->flushWithCounts();
    process_.order.contextFinished(context->id(), process_.order.now());
    process_.memory.forgetContext(context->id());
  }
  const std::lock_guard lock(mutex_);
  list_ = std::move(kept);
}

}  // namespace cudamem::core
