#include "core/state/contexts.h"

#include <algorithm>

#include "support/unique_id.h"

namespace cudamem::core {
namespace {

struct CachedContext {
  uint64_t instance;
  ContextId id;
  ContextState* context;
};
constinit thread_local CachedContext cached{};

}  // namespace

Contexts::Contexts(const Parts& parts, std::function<void()> onOpen)
    : parts_(parts),
      onOpen_(std::move(onOpen)),
      instance_(uniqueId()),
      list_(std::make_shared<List>()) {}

ContextState* Contexts::current() {
  const ContextId id = parts_.backend.currentContext();
  if (id == 0) return nullptr;
  if (cached.id == id && cached.instance == instance_) return cached.context;
  ContextState* context = find(id).get();
  if (context == nullptr) context = open(id);
  if (context != nullptr) cached = {instance_, id, context};
  return context;
}

ContextState* Contexts::open(ContextId id) {
  sweep();  // Code that we did not compile may have reset the device.
  const std::lock_guard openLock(openMutex_);
  if (const std::shared_ptr<ContextState> opened = find(id)) return opened.get();
  std::unique_ptr<Device> device = parts_.backend.openDevice();
  if (device == nullptr) return nullptr;
  const auto context = std::make_shared<ContextState>(parts_.context, id, std::move(device));
  {
    const std::lock_guard lock(mutex_);
    auto list = std::make_shared<List>(*list_);
    list->push_back(context);
    list_ = std::move(list);
  }
  onOpen_();
  return context.get();
}

std::shared_ptr<ContextState> Contexts::find(ContextId id) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(*list_, id, &ContextState::id);
  return found != list_->end() ? *found : nullptr;
}

std::shared_ptr<const Contexts::List> Contexts::all() const {
  const std::lock_guard lock(mutex_);
  return list_;
}

bool Contexts::canReach(ContextState& from, ContextId owner) const {
  const std::shared_ptr<ContextState> other = owner != from.id() ? find(owner) : nullptr;
  if (other == nullptr || other->stateAddress() == 0) return true;
  // Peer access is for all of a context's memory, and only between devices.
  return other->properties().ordinal != from.properties().ordinal &&
         from.device().hasPeerAccessTo(other->stateAddress());
}

std::vector<ContextId> Contexts::unreachableFrom(ContextState& context) const {
  std::vector<ContextId> ids;
  const auto others = all();
  for (const std::shared_ptr<ContextState>& other : *others) {
    if (!canReach(context, other->id())) ids.push_back(other->id());
  }
  return ids;
}

void Contexts::publish() const {
  const auto contexts = all();
  for (const std::shared_ptr<ContextState>& context : *contexts) {
    if (TableFeed* table = context->table()) table->publish();
  }
}

void Contexts::publishToWaitingKernels() const {
  const auto contexts = all();
  for (const std::shared_ptr<ContextState>& context : *contexts) {
    TableFeed* table = context->table();
    if (table != nullptr && parts_.order.mayBeWaiting(context->id())) table->publish();
  }
}

void Contexts::sweep(StackId stack) {
  const std::lock_guard openLock(openMutex_);
  const auto before = all();
  auto kept = std::make_shared<List>();
  for (const std::shared_ptr<ContextState>& context : *before) {
    if (context->device().exists()) {
      kept->push_back(context);
      continue;
    }
    if (RecordRing* ring = context->ring()) ring->flushWithCounts();
    parts_.order.contextFinished(context->id(), parts_.order.now());
    parts_.captures.endAllIn(context->id());
    for (const Block& block : parts_.memory.forgetContext(context->id())) {
      if (parts_.options.quarantine_mb != 0) parts_.fences.protect(block, stack);
    }
  }
  const std::lock_guard lock(mutex_);
  list_ = std::move(kept);
}

}  // namespace cudamem::core
