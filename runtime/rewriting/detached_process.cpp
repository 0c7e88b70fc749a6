#include "rewriting/detached_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>

namespace cudamem::core {
namespace {

struct Spawn {
  std::vector<char*> arguments;
  posix_spawn_file_actions_t files{};
  posix_spawnattr_t attributes{};
  pid_t process = 0;
};

// Zero on failure. A go-between starts the program and ends, without a signal to say so.
pid_t start(const std::vector<std::string>& words, int output) {
  Spawn spawn;
  for (const std::string& word : words) spawn.arguments.push_back(const_cast<char*>(word.c_str()));
  spawn.arguments.push_back(nullptr);
  posix_spawn_file_actions_init(&spawn.files);
  posix_spawn_file_actions_adddup2(&spawn.files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&spawn.files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&spawn.files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&spawn.files, STDERR_FILENO + 1);
  posix_spawnattr_init(&spawn.attributes);
  posix_spawnattr_setflags(&spawn.attributes, POSIX_SPAWN_SETSIGMASK);

  const auto goBetween = [](void* data) {
    Spawn& what = *static_cast<Spawn*>(data);
    std::array<char*, 1> noEnvironment{};
    if (posix_spawn(&what.process, what.arguments[0], &what.files, &what.attributes,
                    what.arguments.data(), noEnvironment.data()) != 0) {
      what.process = 0;
    }
    return 0;
  };
  // It shares our memory, so none of the program's handlers may run in it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::vector<std::max_align_t> stack(size_t{8} << 10);
  const pid_t middle =
      clone(goBetween, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &spawn);
  if (middle > 0) waitpid(middle, nullptr, __WCLONE);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  posix_spawn_file_actions_destroy(&spawn.files);
  posix_spawnattr_destroy(&spawn.attributes);
  return spawn.process;
}

}  // namespace

std::optional<std::string> outputOfDetached(const std::vector<std::string>& words,
                                            std::chrono::seconds limit,
                                            FunctionRef<void(std::chrono::seconds)> whileWaiting) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  const pid_t process = start(words, ends[1]);
  close(ends[1]);
  std::optional<std::string> output = process != 0 ? std::optional<std::string>("") : std::nullopt;
  const auto begin = std::chrono::steady_clock::now();
  std::vector<char> buffer(size_t{64} << 10);
  for (pollfd source{.fd = ends[0], .events = POLLIN}; output;) {
    if (poll(&source, 1, 1000) > 0) {
      const ssize_t length = read(ends[0], buffer.data(), buffer.size());
      if (length == 0 || (length < 0 && errno != EINTR)) break;
      if (length > 0) output->append(buffer.data(), length);
      continue;
    }
    const auto waited =
        std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now() - begin);
    whileWaiting(waited);
    if (waited < limit) continue;
    kill(process, SIGKILL);  // It still holds the pipe, so the id is still its own.
    output.reset();
  }
  close(ends[0]);
  return output;
}

}  // namespace cudamem::core
