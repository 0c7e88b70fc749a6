#include "support/log_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "support/diagnostics.h"

namespace cudamem::core {
namespace {

std::string rank() {
  // The MPI launchers come first: inside a Slurm job, all of a node's ranks may share SLURM_PROCID.
  for (const char* name :
       {"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    const char* value = std::getenv(name);
    const std::string_view text = value != nullptr ? value : "";
    if (!text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos) {
      return std::string(text);
    }
  }
  return "0";
}

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags)
      : descriptor_(open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0666)) {}
  ~OpenFile() {
    if (isOpen()) close(descriptor_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  [[nodiscard]] bool isOpen() const { return descriptor_ >= 0; }
  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// Returns how much was written.
size_t writeSome(int descriptor, std::string_view text) {
  size_t done = 0;
  while (done < text.size()) {
    const ssize_t written = write(descriptor, text.data() + done, text.size() - done);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) break;
    done += written;
  }
  return done;
}

// Half a line would spoil the entry after it too. What others have appended since must stay.
void takeBack(int descriptor, size_t writtenBytes) {
  struct stat status{};
  const off_t end = lseek(descriptor, 0, SEEK_CUR);
  if (writtenBytes == 0 || fstat(descriptor, &status) != 0 || status.st_size != end) return;
  if (ftruncate(descriptor, end - static_cast<off_t>(writtenBytes)) != 0) {
    debug("a partial entry stays in the log");
  }
}

}  // namespace

std::string expandPath(std::string_view pattern) {
  std::string path;
  while (!pattern.empty()) {
    const std::string_view code = pattern.substr(0, 2);
    const bool isCode = code == "%p" || code == "%r" || code == "%%";
    if (code == "%p") {
      path += std::to_string(getpid());
    } else if (code == "%r") {
      path += rank();
    } else {
      path += pattern.front();
    }
    pattern.remove_prefix(isCode ? 2 : 1);
  }
  return path;
}

bool writeAll(int descriptor, std::string_view text) {
  return writeSome(descriptor, text) == text.size();
}

LogFile::LogFile(std::string path, std::string_view option)
    : path_(std::move(path)), option_(option) {}

std::optional<uint64_t> LogFile::append(std::string_view text) {
  std::string reason;
  {
    // Closed before the warning: in a program without standard error, this may be descriptor 2.
    const OpenFile file(path_, O_WRONLY | O_APPEND | O_CREAT);
    const size_t written = file.isOpen() ? writeSome(file.get(), text) : 0;
    if (file.isOpen() && written == text.size()) {
      return std::max<off_t>(lseek(file.get(), 0, SEEK_CUR), 0);
    }
    reason = std::generic_category().message(errno);
    takeBack(file.get(), written);
  }
  if (!hasWarned_) {
    warn("cannot write " + option_ + "=" + path_ + ": " + reason +
         "; findings go to standard error");
  }
  hasWarned_ = true;
  return std::nullopt;
}

void LogFile::replace(uint64_t end, std::string_view expected, std::string_view text) {
  if (end < expected.size() || expected.size() != text.size()) return;
  // Not in append mode, in which Linux ignores the offset.
  const OpenFile file(path_, O_RDWR);
  const auto begin = static_cast<off_t>(end - expected.size());
  std::string present(expected.size(), '\0');
  if (pread(file.get(), present.data(), present.size(), begin) < 0 || present != expected ||
      pwrite(file.get(), text.data(), text.size(), begin) < 0) {
    debug("could not update a count in " + path_);
  }
}

}  // namespace cudamem::core
