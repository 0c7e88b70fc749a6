#include "support/diagnostics.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "support/text.h"

namespace cudamem::core {
namespace {

std::atomic<unsigned> currentVerbosity{0};

// Messages are rare, so each gets a logger of its own. That leaves no lock for a fork to strand and
// nothing to destroy before the program's last CUDA call. The sink makes a single fwrite.
void emit(spdlog::level::level_enum level, std::string_view text) {
  spdlog::logger logger("cudamem", std::make_shared<spdlog::sinks::stderr_sink_st>());
  logger.set_pattern("%n: %l: %v");
  logger.set_level(spdlog::level::trace);
  logger.log(level, spdlog::string_view_t(printableLines(text, "  ")));
}

}  // namespace

void setVerbosity(unsigned level) { currentVerbosity.store(level, std::memory_order_relaxed); }
unsigned verbosity() { return currentVerbosity.load(std::memory_order_relaxed); }

void warn(std::string_view text) { emit(spdlog::level::warn, text); }

void info(std::string_view text) {
  if (verbosity() >= 1) emit(spdlog::level::info, text);
}

void debug(std::string_view text) {
  if (verbosity() >= 2) emit(spdlog::level::debug, text);
}

void fatal(int status, std::string_view text) {
  std::fflush(nullptr);
  emit(spdlog::level::err, text);
  _exit(status);
}

void internalError(std::string_view text) {
  fatal(kInternalStatus,
        std::string(text) + "\nThis is a fault in cudamem itself, not in your program.");
}

}  // namespace cudamem::core
