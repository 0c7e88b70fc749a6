// Finds the PTX of a kernel whose image has only machine code, among the files that were linked
// into it.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "rewriting/fatbin.h"
#include "support/function_ref.h"

namespace cudamem::core {

// Of the code that the driver runs.
struct Architectures {
  uint32_t ptx = 0;
  uint32_t binary = 0;

  auto operator<=>(const Architectures&) const = default;
};

// What the rewriter is to read. The kernel is in the first file.
struct PtxFiles {
  std::vector<const ImageEntry*> files;
  bool isWhole = true;  // The kernel's image has no other code.
};

// The symbols of the files that have PTX for one architecture.
class LinkIndex {
 public:
  // In the order of linking. `symbols` is the rewriter's answer: see abi/rewriter.h.
  void add(const ImageEntry& ptx, const std::vector<std::string>& symbols);
  void addClosedFile() { isWhole_ = false; }

  // The kernel's file, and those that define what these use. None if no one file has the kernel.
  [[nodiscard]] PtxFiles filesFor(const std::string& kernel) const;
  // The same, and then all the others.
  [[nodiscard]] PtxFiles allFilesFor(const std::string& kernel) const;

  // Whether several variables have this name, so that the driver may give the wrong one.
  [[nodiscard]] bool isAmbiguous(const std::string& variable) const;
  // Why one of the files could not be read, if that is so.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  struct Definition {
    size_t file = 0;
    unsigned strongCount = 0;
  };
  struct File {
    const ImageEntry* ptx;
    // What another file may define for it, and whether it has a weak definition itself.
    std::vector<std::pair<std::string, bool>> needs;
  };

  std::vector<File> files_;
  std::map<std::string, Definition> definitions_;
  std::multiset<std::string> privateVariables_;
  bool isWhole_ = true;
  std::string problem_;
};

// Thread-safe.
class LinkedUnits {
 public:
  using ListSymbols = FunctionRef<std::vector<std::string>(const ImageEntry&)>;

  // PTX or a fatbin, in the order of linking. The bytes must outlast this.
  void add(std::string_view file) { units_.push_back(entriesOf(file)); }

  // Lasts as long as this does.
  [[nodiscard]] const LinkIndex& indexFor(Architectures architectures, ListSymbols list) const;

 private:
  std::vector<std::vector<ImageEntry>> units_;
  mutable std::mutex mutex_;
  mutable std::map<Architectures, LinkIndex> indices_;
};

}  // namespace cudamem::core
