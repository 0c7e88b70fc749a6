#include "rewriting/rewriter.h"

#include <unistd.h>

#include <array>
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

const char* extentOf(const PtxFiles& ptx) {
  return ptx.isWhole ? abi::kWholeExtent : abi::kPartExtent;
}

}  // namespace

Rewriter::Rewriter(const Settings& settings)
    : settings_(settings), cache_(settings.cacheFolder, identityOf(settings.program)) {}

Rewriter::Described Rewriter::describe(const ProgramImage& image, const std::string& kernel,
                                       Architectures architectures) {
  const auto describeIn = [&](const PtxFiles& ptx, const LinkIndex* index) {
    return Described{ask({"describe", kernel, extentOf(ptx)}, ptx.files, kernel), ptx, index};
  };
  if (const ImageEntry* ptx = choosePtx(image.entries, architectures.ptx, architectures.binary))
    return describeIn({{ptx}}, nullptr);
  const LinkIndex& index = image.units.indexFor(architectures, [&](const ImageEntry& ptx) {
    return ask({"symbols"}, std::array{&ptx}, kernel);
  });
  const PtxFiles needed = index.filesFor(kernel);
  if (needed.files.empty()) {
    return {{!index.problem().empty()
                 ? index.problem()
                 : fmt::format("it has no PTX; if it is yours, build it with nvcc -arch=sm_{}",
                               architectures.binary)}};
  }
  Described described = describeIn(needed, &index);
  if (described.answer[abi::kReasonPart] != abi::kNeedsWholeProgram) return described;
  const PtxFiles all = index.allFilesFor(kernel);
  return all.isWhole ? describeIn(all, &index) : described;
}

Rewriter::Answer Rewriter::emit(const PtxFiles& ptx, const std::string& kernel,
                                abi::Variant variant, uint32_t plainRegisters) {
  return ask(
      {"variant", kernel, abi::infoOf(variant).name, std::to_string(plainRegisters), extentOf(ptx)},
      ptx.files, kernel);
}

const char* Rewriter::keep(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  return reasons_.insert(reason).first->c_str();
}

Rewriter::Answer Rewriter::ask(std::vector<std::string> words,
                               std::span<const ImageEntry* const> files, std::string_view subject) {
  std::vector<std::string> digests;
  digests.reserve(files.size());
  for (const ImageEntry* ptx : files) digests.push_back(digestOf(ptx->bytes));
  // Code without lines has the path of its PTX in their place.
  const std::string key = fmt::format("{} {} {}", cache_.folder().string(), fmt::join(digests, " "),
                                      fmt::join(words, " "));
  if (auto known = abi::splitParts(cache_.find(key).value_or(""))) return std::move(*known);

  for (size_t i = 0; i < files.size(); ++i) {
    const std::optional<std::string> text = unpack(*files[i]);
    if (!text) return {"its PTX is damaged, or larger than 1 GiB"};
    if (words.emplace_back(cache_.keepPtx(digests[i], *text)).empty())
      return {"the cache cannot be written; set CUDAMEM_CACHE_DIR to a folder that can"};
  }
  words.insert(words.begin(), settings_.program);
  bool hasSpoken = false;
  const std::optional<std::string> output =
      outputOfDetached(words, settings_.patience, [&](std::chrono::seconds waited) {
        if (waited < kQuietTime || isatty(STDERR_FILENO) == 0 || std::exchange(hasSpoken, true))
          return;
        warn(fmt::format("rewriting {} takes a while; later runs will find it in the cache",
                         subject.substr(0, kShownNameLength)));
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
