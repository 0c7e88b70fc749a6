#include "core/debugger.h"

#include <unistd.h>

#include <fstream>
#include <string>

__attribute__((noinline)) void cudamem_on_finding() { asm volatile(""); }

namespace cudamem::core {

bool isUnderCudaGdb() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "TracerPid:") {
  }
  pid_t tracer = 0;
  status >> tracer;
  // Some sandboxes never name a tracer.
  std::string name;
  std::ifstream("/proc/" + std::to_string(tracer != 0 ? tracer : getppid()) + "/comm") >> name;
  return name.starts_with("cuda-gdb");
}

}  // namespace cudamem::core
