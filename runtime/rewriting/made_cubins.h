// What the cubins were made of that the program compiles or links while it runs.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace cudamem::core {

// Each is PTX or a fatbin, or empty for code that we cannot read.
using CodeFiles = std::vector<std::string>;

// Thread-safe. A cubin is known by its content, and must be one that a compiler made or accepted.
class MadeCubins {
 public:
  static constexpr uint64_t kDefaultLimitBytes = uint64_t{256} << 20;

  // Past the limit, the oldest are forgotten.
  explicit MadeCubins(uint64_t limitBytes = kDefaultLimitBytes) : limitBytes_(limitBytes) {}

  void add(const void* cubin, CodeFiles files);
  // Null if it is unknown.
  [[nodiscard]] std::shared_ptr<const CodeFiles> find(const void* cubin) const;

  // `link` is the linker's handle. One that has not begun is ignored. An input is whatever a linker
  // has accepted.
  void beginLink(const void* link);
  void addToLink(const void* link, std::string_view input);
  void addFileToLink(const void* link, const char* path);
  void finishLink(const void* link, const void* cubin);
  void forgetLink(const void* link);

 private:
  [[nodiscard]] CodeFiles filesIn(std::string_view input) const;

  const uint64_t limitBytes_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const CodeFiles>> byDigest_;
  std::deque<std::string> digests_;  // The oldest first.
  uint64_t totalBytes_ = 0;
  std::map<const void*, CodeFiles> links_;
};

// A program may compile before it first calls CUDA, so this does not belong to the sanitizer.
MadeCubins& madeCubins();

}  // namespace cudamem::core
