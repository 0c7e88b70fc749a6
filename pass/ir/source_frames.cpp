#include "ir/source_frames.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <vector>

#include "abi/system_paths.h"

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

}  // namespace

SystemFolders::SystemFolders(ArrayRef<StringRef> folders) {
  for (const StringRef folder : folders) folders_.push_back(resolved(folder) + "/");
}

bool SystemFolders::hold(StringRef path) const {
  if (folders_.empty()) return abi::looksLikeSystemFile(path);
  auto [entry, isNew] = known_.try_emplace(path);
  if (isNew) {
    const std::string file = resolved(path);
    entry->second =
        any_of(folders_, [&](const std::string& folder) { return file.starts_with(folder); });
  }
  return entry->second;
}

SourceFrame frameOf(const DILocation& location, const SystemFolders& system) {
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
          .isSystem = system.hold(path)};
}

SmallVector<SourceFrame, 4> framesOf(const DILocation* location, const SystemFolders& system) {
  SmallVector<SourceFrame, 4> frames;
  for (; location != nullptr; location = location->getInlinedAt()) {
    frames.push_back(frameOf(*location, system));
  }
  return frames;
}

}  // namespace cudamem::pass
