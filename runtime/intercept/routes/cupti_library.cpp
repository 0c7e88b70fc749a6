#include "intercept/routes/cupti_library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "support/debugger.h"

namespace cudamem::intercept {
namespace {

constexpr char kLibrary[] = "libcupti.so.13";

std::vector<std::string> candidateFolders() {
  std::vector<std::string> folders{""};
  Dl_info cudart{};
  if (void* symbol = dlsym(RTLD_DEFAULT, "cudaGetLastError"); dladdr(symbol, &cudart) != 0) {
    const std::string path = cudart.dli_fname;
    folders.push_back(path.substr(0, path.rfind('/') + 1));
  }
  for (const char* toolkit :
       {static_cast<const char*>(std::getenv("CUDA_HOME")), "/usr/local/cuda"}) {
    if (toolkit == nullptr) continue;
    folders.push_back(std::string(toolkit) + "/lib64/");
    folders.push_back(std::string(toolkit) + "/extras/CUPTI/lib64/");
  }
  return folders;
}

}  // namespace

std::optional<Cupti> loadCupti() {
  for (const std::string& folder : candidateFolders()) {
    void* library = dlopen((folder + kLibrary).c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) continue;
    const Cupti cupti{
        reinterpret_cast<decltype(&cuptiSubscribe)>(dlsym(library, "cuptiSubscribe")),
        reinterpret_cast<decltype(&cuptiEnableCallback)>(dlsym(library, "cuptiEnableCallback"))};
    if (cupti.subscribe != nullptr && cupti.enableCallback != nullptr) return cupti;
  }
  return std::nullopt;
}

bool isCuptiSpokenFor() {
  for (const char* variable : {"CUDA_INJECTION64_PATH", "NV_COMPUTE_PROFILER_PERFWORKS_DIR",
                               "NSYS_PROFILING_SESSION_ID", "NV_SANITIZER_INJECTION_PORT_BASE"}) {
    if (std::getenv(variable) != nullptr) return true;
  }
  return dlopen(kLibrary, RTLD_LAZY | RTLD_NOLOAD) != nullptr ||
         dlsym(RTLD_DEFAULT, "cuptiSubscribe") != nullptr || core::isUnderCudaGdb();
}

}  // namespace cudamem::intercept
