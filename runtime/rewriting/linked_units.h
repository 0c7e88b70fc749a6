// Finds a kernel's PTX in a program that was built with -rdc. Its image has only machine code, but
// cudart passes along the files that were linked into it.
#pragma once

#include <map>
#include <mutex>

#include "rewriting/fatbin.h"

namespace cudamem::core {

// Thread-safe.
class LinkedUnits {
 public:
  // In the order of linking. The bytes must outlast this.
  void add(std::string_view fatbin) { units_.push_back(entriesOf(fatbin)); }

  // As choosePtx. Null too if the linker may have given the kernel another file's code in place of
  // its own.
  [[nodiscard]] const ImageEntry* find(const std::string& kernel, uint32_t ptxArchitecture,
                                       uint32_t binaryArchitecture) const;

 private:
  using Index = std::map<std::string, const ImageEntry*>;

  [[nodiscard]] Index indexFor(uint32_t ptxArchitecture, uint32_t binaryArchitecture) const;

  std::vector<std::vector<ImageEntry>> units_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<uint32_t, uint32_t>, Index> indices_;
};

}  // namespace cudamem::core
