// Asks the rewriter about a kernel, unless the cache has its answer. See abi/rewriter.h.
#pragma once

#include <chrono>
#include <set>
#include <span>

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

  // It points into the image.
  struct Described {
    Answer answer;
    PtxFiles ptx;
    const LinkIndex* index = nullptr;  // Null if the image is one file.
  };
  Described describe(const ProgramImage& image, const std::string& kernel,
                     Architectures architectures);
  Answer emit(const PtxFiles& ptx, const std::string& kernel, abi::Variant variant,
              uint32_t plainRegisters);

  // The same text, never freed.
  const char* keep(const std::string& reason);

  ProgramImages images;

 private:
  // `words` are those of the command, between the program and the files.
  Answer ask(std::vector<std::string> words, std::span<const ImageEntry* const> files,
             std::string_view subject);

  const Settings settings_;
  Cache cache_;
  std::mutex mutex_;
  std::set<std::string> reasons_;
};

}  // namespace cudamem::core
