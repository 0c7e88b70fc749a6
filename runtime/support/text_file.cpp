#include "support/text_file.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "support/text.h"

namespace cudamem::core {
namespace {

constexpr size_t kLargestFileBytes = 16 << 20;

std::string contentsOf(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  std::string text;
  char chunk[4096];
  for (size_t got = 1; file != nullptr && got != 0 && text.size() <= kLargestFileBytes;) {
    got = std::fread(chunk, 1, sizeof chunk, file.get());
    text.append(chunk, got);
  }
  if (file == nullptr || std::ferror(file.get()) != 0) {
    throw TextFileError("cannot read " + path + ": " + std::generic_category().message(errno));
  }
  if (text.size() > kLargestFileBytes) throw TextFileError(path + " is larger than 16 MiB");
  requireNarrowText(path, text);
  return text;
}

}  // namespace

void requireNarrowText(const std::string& path, std::string_view start) {
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    throw TextFileError(path + " is in UTF-16 or UTF-32; save it as UTF-8");
  }
  if (start.find('\0') != std::string_view::npos) {
    throw TextFileError(path + " has zero bytes, as UTF-16 does; save it as UTF-8");
  }
}

void forEachLineOf(const std::string& path, const std::function<void(std::string_view)>& visit) {
  const std::string contents = contentsOf(path);
  std::string_view rest = contents;
  if (constexpr std::string_view kMark = "\xef\xbb\xbf"; rest.starts_with(kMark)) {
    rest.remove_prefix(kMark.size());
  }
  for (size_t number = 1; !rest.empty(); ++number) {
    const size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
    const std::string_view line = trimmed(rest.substr(0, length));
    rest.remove_prefix(length);
    try {
      if (!line.empty() && !line.starts_with('#')) visit(line);
    } catch (const std::runtime_error& error) {
      throw TextFileError(path + ":" + std::to_string(number) + ": " + error.what());
    }
  }
}

}  // namespace cudamem::core
