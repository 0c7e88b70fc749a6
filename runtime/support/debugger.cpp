#include "support/debugger.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <string>

__attribute__((noinline)) void cudamem_on_finding() { asm volatile(""); }

namespace cudamem::core {

bool isUnderCudaGdb() {
  // The debugger sets this in the driver once that is loaded.
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const void* flag = driver != nullptr ? dlsym(driver, "cudbgIpcFlag") : nullptr;
  if (flag != nullptr && *static_cast<const volatile uint32_t*>(flag) != 0) return true;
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
