// Follows a context's textures and surfaces, and tells the device of those whose memory is bad.
// Having one is no finding, and using it is.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "support/unique_id.h"

namespace cudamem::core {

// Thread-safe. Keys are those of abi::BadTexture.
class Textures {
 public:
  static constexpr size_t kMostBad = 1024;

  // `state` is the address of the context's State, or zero if it has none.
  Textures(AddressSpace& memory, const LaunchLog& launches, Device& device, uint64_t state)
      : memory_(memory), launches_(launches), device_(device), state_(state) {}
  ~Textures();
  Textures(const Textures&) = delete;
  Textures& operator=(const Textures&) = delete;

  // After one has been made, and before it is destroyed.
  void add(uint64_t key);
  void remove(uint64_t key);
  // `before` is a uniqueId from before the call.
  void afterArrayIsFreed(const void* array, uint64_t before);

  // Before a launch that may use one. Returns whether any is bad.
  bool refresh();

 private:
  struct Texture {
    TextureMemory memory;
    uint64_t serial = 0;  // Of its buffer.
    abi::Bounds buffer{};
    bool isPooled = false;
    bool isFreed = false;
    uint64_t made = uniqueId();
    std::vector<size_t> entries;  // Where the device's list has it.
  };

  void look(uint64_t key, Texture& texture);
  void publish(const abi::BadTexture& bad, Texture& texture);
  void removeLocked(uint64_t key);
  template <class T>
  void write(uint64_t address, const T& value);

  AddressSpace& memory_;
  const LaunchLog& launches_;
  Device& device_;
  const uint64_t state_;
  std::atomic<bool> hasAny_ = false;

  std::mutex mutex_;
  std::map<uint64_t, Texture> textures_;
  uint64_t generation_ = 0;      // Of the watched addresses, at the last refresh.
  bool hasFreedArrays_ = false;  // Since then.
  uint64_t list_ = 0;
  uint64_t listed_ = 0;
  size_t liveEntries_ = 0;
};

}  // namespace cudamem::core
