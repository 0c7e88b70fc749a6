#include "cuda/driver.h"

#include <dlfcn.h>

#include <cstdlib>

#include "abi/interposer.h"

#define CUDAMEM_QUOTE(name) #name

namespace cudamem::cuda {
namespace {

struct Loaded {
  Driver driver;
  std::string problem;
};

template <class Function>
void bind(void* library, const char* name, Function& function, std::string& problem) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function != nullptr) return;
  problem = std::string("the NVIDIA driver is too old for CUDA 13: it lacks ") + name;
}

Loaded load() {
  Loaded loaded;
  const char* real = std::getenv(abi::kDriverVariable);
  void* library = dlopen(real != nullptr ? real : "libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    loaded.problem = "there is no NVIDIA driver (libcuda.so.1)";
    return loaded;
  }
#define CUDAMEM_BIND(name) bind(library, CUDAMEM_QUOTE(name), loaded.driver.name, loaded.problem);
  CUDAMEM_DRIVER_FUNCTIONS(CUDAMEM_BIND)
#undef CUDAMEM_BIND
  loaded.driver.hasNodeGetParams = dlsym(library, "cuGraphNodeGetParams") != nullptr;
  return loaded;
}

}  // namespace

const Driver* loadDriver(std::string& problem) {
  static const Loaded& loaded = *new Loaded(load());  // Needed until the very end.
  problem = loaded.problem;
  return problem.empty() ? &loaded.driver : nullptr;
}

}  // namespace cudamem::cuda
