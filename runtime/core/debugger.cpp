#include "core/debugger.h"

#include <fstream>
#include <string>

__attribute__((noinline)) void cudamem_on_finding() { asm volatile(""); }

namespace cudamem::core {

bool isUnderCudaGdb() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "TracerPid:") {
  }
  std::string tracer;
  std::string name;
  if (status >> tracer && tracer != "0") std::ifstream("/proc/" + tracer + "/comm") >> name;
  return name.starts_with("cuda-gdb");
}

}  // namespace cudamem::core
