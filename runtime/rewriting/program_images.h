// The images that the program has loaded, by the handles of their modules and libraries.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "rewriting/linked_units.h"
#include "rewriting/made_cubins.h"

namespace cudamem::core {

struct ProgramImage {
  std::string copy;  // Empty if the entries lie in a loaded object.
  std::vector<ImageEntry> entries;
  std::shared_ptr<const CodeFiles> madeOf;  // Holds the units of a cubin that we saw being made.
  LinkedUnits units;
  // It comes from a compiler in Python, which passes a pointer into each array and never its end.
  bool takesArrays = false;
};

// Says of which PTX the cubins were made that the calling thread loads from now on, or with null
// that it does not know. The text must last until the next call.
void setPtxOfCubins(const char* ptx);

// Thread-safe.
class ProgramImages {
 public:
  // After the driver has accepted it. Its owner may free it on return.
  void add(const void* handle, const void* image);
  void addFile(const void* handle, const char* path);
  // A library's module in one context.
  void addAlias(const void* module, const void* library);
  void remove(const void* handle);

  // Null if we did not see it loaded.
  [[nodiscard]] std::shared_ptr<const ProgramImage> find(const void* handle) const;

 private:
  void insert(const void* handle, std::shared_ptr<const ProgramImage> image);

  mutable std::mutex mutex_;
  std::map<const void*, std::shared_ptr<const ProgramImage>> images_;
};

}  // namespace cudamem::core
