#include "common/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "common/files.h"
#include "common/tool.h"

namespace cudamem::tools {
namespace {

std::vector<char*> nullTerminated(const Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Words environmentOf(const Command& command) {
  Words entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!command.environment.contains(name)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : command.environment) entries.push_back(join({name, value}, "="));
  return entries;
}

[[noreturn]] void failToStart(const std::string& program, int code) {
  throw Error("cannot run '" + program + "': " + std::strerror(code));
}

// Holds back the signals that `wait` handles, so that none is lost around the child's start.
class SignalRelay {
 public:
  SignalRelay() {
    std::signal(SIGCHLD, SIG_DFL);  // An inherited SIG_IGN would discard the child's status.
    sigemptyset(&held_);
    for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM}) sigaddset(&held_, signal);
    sigprocmask(SIG_BLOCK, &held_, &original_);
  }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay() { sigprocmask(SIG_SETMASK, &original_, nullptr); }

  const sigset_t* originalMask() const { return &original_; }

  Ending wait(pid_t child) const {
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
      siginfo_t info{};
      const int signal = sigwaitinfo(&held_, &info);
      // What the terminal sends reaches the whole process group, the child included.
      if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) kill(child, signal);
    }
    if (WIFSIGNALED(status)) return {.status = 128 + WTERMSIG(status), .signal = WTERMSIG(status)};
    return {.status = WEXITSTATUS(status)};
  }

 private:
  sigset_t held_{};
  sigset_t original_{};
};

// The child writes to `outputFile` if there is one.
Ending spawnAndWait(const Command& command, const char* outputFile) {
  std::fflush(nullptr);
  const Words environment = environmentOf(command);
  const SignalRelay relay;

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, relay.originalMask());
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (outputFile != nullptr) {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, outputFile, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }

  pid_t child = 0;
  const int code =
      posix_spawnp(&child, command.words.front().c_str(), &actions, &attributes,
                   nullTerminated(command.words).data(), nullTerminated(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (code != 0) failToStart(command.words.front(), code);
  return relay.wait(child);
}

}  // namespace

Ending run(const Command& command) { return spawnAndWait(command, nullptr); }

Captured capture(const Command& command) {
  const ScratchFolder scratch;
  const Path file = scratch.path() / "output";
  const Ending ending = spawnAndWait(command, file.c_str());
  return {.ending = ending, .output = readText(file)};
}

void replaceProcess(const Words& words) {
  std::fflush(nullptr);
  execvp(words.front().c_str(), nullTerminated(words).data());
  failToStart(words.front(), errno);
}

int endLike(const Ending& ending) {
  if (ending.signal != 0) {
    const rlimit noCoreFile{};  // Ours would overwrite the child's.
    setrlimit(RLIMIT_CORE, &noCoreFile);
    std::fflush(nullptr);
    std::signal(ending.signal, SIG_DFL);
    std::raise(ending.signal);
  }
  return ending.status;
}

}  // namespace cudamem::tools
