// Files and folders. What cannot be read or written throws Error.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace cudamem::tools {

using Path = std::filesystem::path;

// Without a leading byte order mark.
std::string readText(const Path& file);
// The same, but refuses by name a file in UTF-16 or UTF-32, or one that is not text.
std::string readUtf8Text(const Path& file);
void writeText(const Path& file, std::string_view text);

bool isExecutable(const Path& file);

// Every program of that name on PATH, in PATH's order.
std::vector<Path> findOnPath(std::string_view name);

// The running program, with links resolved.
Path ownExecutable();

// A new private folder under TMPDIR, removed with its owner.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace cudamem::tools
