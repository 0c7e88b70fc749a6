// A file that several processes append whole entries to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cudamem::core {

// Replaces %p by the process id, %r by the MPI or Slurm rank (0 outside a job) and %% by %.
std::string expandPath(std::string_view pattern);

// Writes all of `text`, or returns false and leaves the reason in errno.
bool writeAll(int descriptor, std::string_view text);

// Holds no descriptor between writes, so a program that forks or closes its files does no harm.
// Not thread-safe.
class LogFile {
 public:
  // `path` is used as it is. `option` names the setting in the warning about a failure.
  LogFile(std::string path, std::string_view option);

  // Creates the file if it is missing. Returns where `text` ends in it, or zero for a pipe. On
  // failure it leaves no partial entry, and warns if that is the first.
  std::optional<uint64_t> append(std::string_view text);

  // Overwrites the bytes that end at `end` with as many others, provided that they are still
  // `expected`: someone may have emptied the file.
  void replace(uint64_t end, std::string_view expected, std::string_view text);

 private:
  std::string path_;
  std::string option_;
  bool hasWarned_ = false;
};

}  // namespace cudamem::core
