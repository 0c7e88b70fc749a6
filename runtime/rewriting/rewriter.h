// Asks the rewriter about a kernel, unless the cache has its answer. See abi/rewriter.h.
#pragma once

#include <chrono>
#include <set>

#include "abi/variants.h"
#include "rewriting/cache.h"
#include "rewriting/program_images.h"

namespace cudamem::core {

// Thread-safe. A crash or a hang of the rewriter is an answer that gives a reason.
class Rewriter {
 public:
  using Answer = std::vector<std::string>;

  struct Settings {
    std::filesystem::path program;
    std::filesystem::path cacheFolder;
    std::chrono::seconds patience{120};
  };
  explicit Rewriter(const Settings& settings);

  Answer describe(const ImageEntry& ptx, const std::string& kernel);
  Answer emit(const ImageEntry& ptx, const std::string& kernel, abi::Variant variant,
              uint32_t plainRegisters);

  // The same text, never freed.
  const char* keep(const std::string& reason);

  ProgramImages images;

 private:
  // `words` are those of the command, without the program and the file.
  Answer ask(const ImageEntry& ptx, std::vector<std::string> words);

  const Settings settings_;
  Cache cache_;
  std::mutex mutex_;
  std::set<std::string> reasons_;
};

}  // namespace cudamem::core
