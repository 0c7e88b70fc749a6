#include "clang/settings.h"

#include <cstdlib>

using namespace llvm;

namespace cudamem::pass {
namespace {

StringRef setting(const char* name, const char* fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

// As ptxas takes it. Zero for none.
unsigned registerLimit(const char* name) {
  unsigned limit = setting(name) == "archmin" ? 1 : 0;
  setting(name).getAsInteger(10, limit);
  return limit;
}

}  // namespace

Settings settingsFromEnvironment() {
  SmallVector<StringRef> folders;
  setting("CUDAMEM_SYSTEM_DIRS", "/usr/include").split(folders, '\n', -1, /*KeepEmpty=*/false);
  const SystemFolders system(folders);
  return {.device = {.isWholeProgram = setting("CUDAMEM_WHOLE_PROGRAM") == "1",
                     .useProofs = setting("CUDAMEM_PROOFS") != "0",
                     .boundsMembers = setting("CUDAMEM_MEMBERS") != "0",
                     .registerLimit = registerLimit("CUDAMEM_MAX_REGISTERS"),
                     .functionRegisterLimit = registerLimit("CUDAMEM_MAX_FUNCTION_REGISTERS"),
                     .ptxas = setting("CUDAMEM_PTXAS").str(),
                     .systemFolders = system},
          .host = {.scratchFolder = setting("CUDAMEM_IR_DIR").str(),
                   .systemFolders = system,
                   .deviceIrFile = setting("CUDAMEM_DEVICE_IR").str()},
          .ptxasOptionsFile = setting("CUDAMEM_PTXAS_OPTIONS").str(),
          .standsInForNvcc = setting("CUDAMEM_AS_NVCC") == "1",
          .hasStaticTemplateStubs = setting("CUDAMEM_STATIC_STUBS") == "1"};
}

}  // namespace cudamem::pass
