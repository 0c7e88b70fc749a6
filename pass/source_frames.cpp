#include "source_frames.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <cstdlib>
#include <vector>

using namespace llvm;

namespace cudamem::pass {
namespace {

// Without links and dots, so that two spellings of a folder compare equal.
std::string resolved(StringRef path) {
  SmallString<256> result;
  if (sys::fs::real_path(path, result)) {
    result = path;
    sys::path::remove_dots(result, /*remove_dot_dot=*/true);
  }
  return std::string(result);
}

const std::vector<std::string>& systemFolders() {
  static const std::vector<std::string> kFolders = [] {
    const char* setting = std::getenv("CUDAMEM_SYSTEM_DIRS");
    std::vector<std::string> folders;
    for (const StringRef folder : split(setting != nullptr ? setting : "/usr/include", '\n')) {
      if (!folder.empty()) folders.push_back(resolved(folder) + "/");
    }
    return folders;
  }();
  return kFolders;
}

}  // namespace

bool isSystemFile(StringRef path) {
  static thread_local StringMap<bool> known;
  auto [entry, isNew] = known.try_emplace(path);
  if (isNew) {
    const std::string file = resolved(path);
    entry->second = any_of(systemFolders(),
                           [&](const std::string& folder) { return file.starts_with(folder); });
  }
  return entry->second;
}

SourceFrame frameOf(const DILocation& location) {
  SmallString<256> path(location.getFilename());
  if (!sys::path::is_absolute(path)) {
    path = location.getDirectory();
    sys::path::append(path, location.getFilename());
  }
  sys::path::remove_dots(path);
  const DISubprogram* function = location.getScope()->getSubprogram();
  return {.file = std::string(path),
          .function = function != nullptr ? function->getName().str() : "",
          .line = location.getLine(),
          .column = location.getColumn(),
          .isSystem = isSystemFile(path)};
}

SmallVector<SourceFrame, 4> framesOf(const DILocation* location) {
  SmallVector<SourceFrame, 4> frames;
  for (; location != nullptr; location = location->getInlinedAt()) {
    frames.push_back(frameOf(*location));
  }
  return frames;
}

}  // namespace cudamem::pass
