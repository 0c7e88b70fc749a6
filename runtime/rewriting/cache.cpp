#include "rewriting/cache.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "support/format.h"
#include "support/unique_id.h"

namespace cudamem::core {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestLength = 32;
constexpr uint64_t kTrimsPerFill = 8;

// Reads the file, and marks it as used now.
std::string use(const fs::path& file) {
  std::error_code error;
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

}  // namespace

std::string digestOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

fs::path Cache::defaultFolder() {
  std::error_code error;
  for (const auto& [variable, below] : {std::pair("CUDAMEM_CACHE_DIR", ""),
                                        {"XDG_CACHE_HOME", "cudamem"},
                                        {"HOME", ".cache/cudamem"}}) {
    const char* value = std::getenv(variable);
    if (value == nullptr || *value == '\0') continue;
    const fs::path folder = fs::absolute(fs::path(value) / below, error);
    if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
    if (access(folder.c_str(), W_OK | X_OK) == 0) return folder;
  }
  // It holds code that we run, so it must not be another user's.
  const fs::path folder =
      fs::temp_directory_path(error) / fmt::format("cudamem-cache-{}", geteuid());
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                 status.st_uid == geteuid()
             ? folder
             : fs::path();
}

Cache::Cache(fs::path folder, std::string maker, uint64_t limitBytes)
    : folder_(std::move(folder)),
      maker_(CUDAMEM_VERSION " " + std::move(maker)),
      limitBytes_(limitBytes) {}

fs::path Cache::fileFor(std::string_view key) const {
  return folder_ / (digestOf(maker_ + "\n" + std::string(key)) + ".answer");
}

std::optional<std::string> Cache::find(std::string_view key) const {
  const std::string bytes = folder_.empty() ? "" : use(fileFor(key));
  if (bytes.size() < kDigestLength) return std::nullopt;
  std::string value = bytes.substr(kDigestLength);
  return bytes.starts_with(digestOf(value)) ? std::optional(std::move(value)) : std::nullopt;
}

void Cache::store(std::string_view key, std::string_view value) {
  write(fileFor(key), digestOf(value).append(value));
}

fs::path Cache::keepPtx(const std::string& digest, std::string_view text) {
  const fs::path file = folder_ / (digest + ".ptx");
  return !folder_.empty() && (use(file) == text || write(file, text)) ? file : fs::path();
}

bool Cache::write(const fs::path& file, std::string_view bytes) {
  if (folder_.empty()) return false;
  {
    const std::lock_guard lock(mutex_);
    if (bytesUntilTrim_ < bytes.size()) {
      trim();
      bytesUntilTrim_ = limitBytes_ / kTrimsPerFill;
    }
    bytesUntilTrim_ -= std::min<uint64_t>(bytesUntilTrim_, bytes.size());
  }
  const fs::path part = fmt::format("{}.{}.{}.part", file.string(), getpid(), uniqueId());
  std::ofstream stream(part, std::ios::binary);
  stream << bytes;
  stream.close();
  std::error_code error;
  if (stream) fs::rename(part, file, error);
  if (stream && !error) return true;
  fs::remove(part, error);
  return false;
}

// Removes what was used longest ago. The folder may hold files that are not ours.
void Cache::trim() const {
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> files;
  uint64_t totalBytes = 0;
  std::error_code error;
  for (fs::directory_iterator next(folder_, error); next != fs::directory_iterator();
       next.increment(error)) {
    const fs::path extension = next->path().extension();
    const bool isOurs =
        next->path().filename().string().find_first_not_of("0123456789abcdef") == kDigestLength &&
        (extension == ".answer" || extension == ".ptx" || extension == ".part");
    const uint64_t sizeBytes = isOurs ? next->file_size(error) : 0;
    if (!isOurs || error) continue;
    files.emplace_back(next->last_write_time(error), sizeBytes, next->path());
    totalBytes += sizeBytes;
  }
  std::ranges::sort(files);
  for (const auto& [time, sizeBytes, file] : files) {
    if (totalBytes <= limitBytes_ - limitBytes_ / kTrimsPerFill) break;
    fs::remove(file, error);
    totalBytes -= sizeBytes;
  }
}

}  // namespace cudamem::core
