#include "common/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>

#include "common/tool.h"

namespace cudamem::tools {
namespace {

[[noreturn]] void fail(const std::string& action, const Path& path, int code = errno) {
  throw Error("cannot " + action + " '" + path.string() + "': " + std::strerror(code));
}

}  // namespace

std::string readText(const Path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) fail("read", file);
  if (is_directory(file)) fail("read", file, EISDIR);
  std::string text(std::istreambuf_iterator<char>(stream), {});
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

std::string readUtf8Text(const Path& file) {
  std::string text = readText(file);
  const bool hasWideMark = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  if (hasWideMark || text.find('\0') != std::string::npos) {
    throw Error("'" + file.string() + "' " +
                (hasWideMark ? "is in UTF-16 or UTF-32" : "has zero bytes, as UTF-16 does") +
                ". Save it as UTF-8.");
  }
  return text;
}

void writeText(const Path& file, std::string_view text) {
  std::ofstream stream(file, std::ios::binary);
  if (!(stream << text << std::flush)) fail("write", file);
}

bool isExecutable(const Path& file) {
  std::error_code ignored;
  return is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

std::vector<Path> findOnPath(std::string_view name) {
  std::vector<Path> found;
  for (const std::string& folder : split(environmentValue("PATH"), ':')) {
    if (const Path file = Path(folder) / name; isExecutable(file)) found.push_back(absolute(file));
  }
  return found;
}

Path ownExecutable() { return std::filesystem::canonical("/proc/self/exe"); }

ScratchFolder::ScratchFolder() {
  const std::string setting = environmentValue("TMPDIR");
  const Path parent = std::filesystem::absolute(setting.empty() ? "/tmp" : setting);
  std::string name = parent / "cudamem-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("make a folder in TMPDIR", parent);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace cudamem::tools
