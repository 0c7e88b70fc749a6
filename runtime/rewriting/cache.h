// The rewriter's answers on disk, by the content that they were made of.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace cudamem::core {

// 32 hex digits.
std::string digestOf(std::string_view bytes);

// Thread-safe, and safe for many processes at once: a file appears whole or not at all. Whatever
// fails only makes a miss.
class Cache {
 public:
  static constexpr uint64_t kDefaultLimitBytes = uint64_t{2} << 30;

  // $CUDAMEM_CACHE_DIR, else cudamem in the user's cache folder, else one among temporary files.
  static std::filesystem::path defaultFolder();

  // `maker` tells builds of the rewriter apart.
  Cache(std::filesystem::path folder, std::string maker, uint64_t limitBytes = kDefaultLimitBytes);

  // Nothing if the entry is missing or damaged.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value);

  // A file that has this text, for the rewriter to read and for reports to quote. Empty if it
  // cannot be written.
  std::filesystem::path keepPtx(const std::string& digest, std::string_view text);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  [[nodiscard]] std::filesystem::path fileFor(std::string_view key) const;
  bool write(const std::filesystem::path& file, std::string_view bytes);
  void trim() const;

  const std::filesystem::path folder_;
  const std::string maker_;
  const uint64_t limitBytes_;
  std::mutex mutex_;
  uint64_t bytesUntilTrim_ = 0;
};

}  // namespace cudamem::core
