#include "cudamem/route.h"

#include <dlfcn.h>
#include <link.h>

#include "abi/interposer.h"
#include "common/tool.h"
#include "driver/toolchain.h"

namespace cudamem::tools {
namespace {

// The one that the command would load. Inside another run, that has found it already.
std::string findDriver() {
  std::string known = environmentValue(abi::kDriverVariable);
  if (!known.empty()) return known;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  link_map* loaded = nullptr;
  return driver != nullptr && dlinfo(driver, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0
             ? absolute(Path(loaded->l_name)).string()
             : "";
}

std::pair<std::string, std::string> withFolderFirst(const char* variable, std::string path) {
  if (path.find_first_of(":;") != std::string::npos) {
    throw Error("the loader cannot search '" + path + "'; move cudamem to a path without : and ;");
  }
  if (const std::string before = environmentValue(variable); !before.empty()) path += ":" + before;
  return {variable, path};
}

}  // namespace

Route chooseRoute(bool mayRewrite) {
  const std::string flagOnly = "checking only code that was built with -fsanitize-cudamem";
  if (!mayRewrite) return {flagOnly, {}};
  const std::string driver = findDriver();
  if (driver.empty()) return {flagOnly + ", since there is no NVIDIA driver", {}};
  const Prefix prefix = ownPrefix();
  for (const Path& file : {prefix.runtime(), prefix.rewriter(), prefix.driverStandIn()})
    requireOwnFile(file);
  return {"checking every kernel that has PTX, or was built with -fsanitize-cudamem",
          {withFolderFirst("LD_LIBRARY_PATH", prefix.driverStandIn().parent_path()),
           withFolderFirst("PYTHONPATH", prefix.pythonStartup()),
           {abi::kDriverVariable, driver}},
          true};
}

}  // namespace cudamem::tools
