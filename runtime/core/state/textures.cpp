#include "core/state/textures.h"

#include <span>

namespace cudamem::core {
namespace {

// An upload takes microseconds unless it is stuck behind the program's work.
constexpr std::chrono::seconds kUploadPatience{1};

}  // namespace

Textures::~Textures() {
  memory_.with([&](AllocationMap& map) {
    for (const auto& [key, texture] : textures_) map.watched().remove(texture.memory.address);
  });
}

template <class T>
void Textures::write(uint64_t address, const T& value) {
  device_.upload(address, std::as_bytes(std::span(&value, 1)));
}

void Textures::add(uint64_t key) {
  const std::optional<TextureMemory> memory =
      state_ != 0 ? device_.describeTexture(key) : std::nullopt;
  const std::optional<Block> block =
      memory && memory->array == nullptr ? memory_.find(memory->address) : std::nullopt;
  const std::lock_guard lock(mutex_);
  removeLocked(key);
  // Other kinds of block may be joined or replaced while their memory stays.
  const bool isFollowed = block && isAllocation(block->kind) && block->source != Source::Learned;
  if (!memory || (memory->array == nullptr && !isFollowed)) return;
  Texture& texture = textures_[key] = {*memory};
  if (block)
    texture = {*memory, block->serial, {block->base, block->sizeBytes}, isPooled(block->kind)};
  memory_.with([&](AllocationMap& map) { map.watched().add(memory->address); });
  hasAny_ = true;
}

void Textures::remove(uint64_t key) {
  const std::lock_guard lock(mutex_);
  removeLocked(key);
}

// The next object may get the same handle.
void Textures::removeLocked(uint64_t key) {
  const auto removed = textures_.extract(key);
  if (!removed) return;
  const Texture& texture = removed.mapped();
  memory_.with([&](AllocationMap& map) { map.watched().remove(texture.memory.address); });
  if (texture.entries.empty()) return;
  for (const size_t entry : texture.entries)
    write(list_ + entry * sizeof(abi::BadTexture), uint64_t{0});
  liveEntries_ -= texture.entries.size();
  if (liveEntries_ == 0) write(state_ + offsetof(abi::State, badTextureCount), listed_ = 0);
  device_.finishCopiesFor(kUploadPatience);
}

void Textures::afterArrayIsFreed(const void* array, uint64_t before) {
  if (array == nullptr) return;
  const std::lock_guard lock(mutex_);
  for (auto& [key, texture] : textures_) {
    if (texture.memory.array != array || texture.made > before) continue;
    texture.memory.array = nullptr;
    hasFreedArrays_ = true;
  }
}

void Textures::publish(const abi::BadTexture& bad, Texture& texture) {
  if (list_ == 0) {
    list_ = device_.allocate(kMostBad * sizeof bad);
    write(state_ + offsetof(abi::State, badTextures), list_);
  }
  if (list_ == 0 || listed_ == kMostBad) return;
  texture.entries.push_back(listed_);
  ++liveEntries_;
  write(list_ + listed_ * sizeof bad, bad);
  write(state_ + offsetof(abi::State, badTextureCount), ++listed_);
}

void Textures::look(uint64_t key, Texture& texture) {
  const auto& [array, address, sizeBytes, elementBytes] = texture.memory;
  if (texture.isFreed || array != nullptr) return;
  const std::optional<Block> block = memory_.find(address);
  texture.isFreed = !block || block->isFreed || block->serial != texture.serial;
  abi::BadTexture bad{key, address, std::max<uint64_t>(sizeBytes, 1), elementBytes, texture.buffer};
  if (texture.isFreed) {
    bad.bounds = abi::rootBounds(address, abi::RootState::Freed);
    if (texture.isPooled) bad.lastLaunch = launches_.count();
    publish(bad, texture);
  } else if (texture.entries.empty() && address + sizeBytes > block->end()) {
    publish(bad, texture);
  }
}

bool Textures::refresh() {
  if (!hasAny_) return false;
  const std::lock_guard lock(mutex_);
  // Other code may have destroyed one unseen, and made another with its handle.
  while (!memory_.isObserved() && !textures_.empty()) removeLocked(textures_.begin()->first);
  const uint64_t generation = memory_.map().watched().generation();
  if (std::exchange(generation_, generation) != generation || hasFreedArrays_) {
    hasFreedArrays_ = false;
    const uint64_t before = listed_;
    for (auto& [key, texture] : textures_) look(key, texture);
    if (listed_ != before) device_.finishCopiesFor(kUploadPatience);
  }
  return liveEntries_ != 0;
}

}  // namespace cudamem::core
