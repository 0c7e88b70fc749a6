#include "rewriting/rewriter.h"

#include <unistd.h>

#include <utility>

#include "abi/rewriter.h"
#include "rewriting/detached_process.h"
#include "support/diagnostics.h"
#include "support/format.h"

namespace cudamem::core {
namespace {

constexpr std::chrono::seconds kQuietTime{2};
constexpr size_t kShownNameLength = 80;

std::string identityOf(const std::filesystem::path& program) {
  std::error_code error;
  return fmt::format("{} {}", file_size(program, error),
                     last_write_time(program, error).time_since_epoch().count());
}

}  // namespace

Rewriter::Rewriter(const Settings& settings)
    : settings_(settings), cache_(settings.cacheFolder, identityOf(settings.program)) {}

Rewriter::Answer Rewriter::describe(const ImageEntry& ptx, const std::string& kernel) {
  return ask(ptx, {"describe", kernel});
}

Rewriter::Answer Rewriter::emit(const ImageEntry& ptx, const std::string& kernel,
                                abi::Variant variant, uint32_t plainRegisters) {
  return ask(ptx, {"variant", kernel, abi::infoOf(variant).name, std::to_string(plainRegisters)});
}

const char* Rewriter::keep(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  return reasons_.insert(reason).first->c_str();
}

Rewriter::Answer Rewriter::ask(const ImageEntry& ptx, std::vector<std::string> words) {
  const std::string digest = digestOf(ptx.bytes);
  // Code without lines has the path of its PTX in their place.
  const std::string key =
      fmt::format("{} {} {}", cache_.folder().string(), digest, fmt::join(words, " "));
  if (auto known = abi::splitParts(cache_.find(key).value_or(""))) return std::move(*known);

  const std::optional<std::string> text = unpack(ptx);
  if (!text) return {"its PTX is damaged, or larger than 1 GiB"};
  const std::filesystem::path file = cache_.keepPtx(digest, *text);
  if (file.empty())
    return {"the cache cannot be written; set CUDAMEM_CACHE_DIR to a folder that can"};
  const std::string kernel = words[1];
  words.insert(words.begin() + 1, file);
  words.insert(words.begin(), settings_.program);
  bool hasSpoken = false;
  const std::optional<std::string> output =
      outputOfDetached(words, settings_.patience, [&](std::chrono::seconds waited) {
        if (waited < kQuietTime || isatty(STDERR_FILENO) == 0 || std::exchange(hasSpoken, true))
          return;
        warn("rewriting " + kernel.substr(0, kShownNameLength) +
             " takes a while; later runs will find it in the cache");
      });
  if (!output)
    return {
        fmt::format("the rewriter did not start, or took over {} s", settings_.patience.count())};
  std::optional<Answer> answer = abi::splitParts(*output);
  if (!answer) return {"the rewriter failed on it; this is our fault"};
  cache_.store(key, *output);
  return std::move(*answer);
}

}  // namespace cudamem::core
