#include "clang/settings.h"

#include <cstdlib>

using namespace llvm;

namespace cudamem::pass {
namespace {

StringRef setting(const char* name, const char* fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

}  // namespace

Settings settingsFromEnvironment() {
  SmallVector<StringRef> folders;
  setting("CUDAMEM_SYSTEM_DIRS", "/usr/include").split(folders, '\n', -1, /*KeepEmpty=*/false);
  const SystemFolders system(folders);
  unsigned registerLimit = 0;
  setting("CUDAMEM_MAX_REGISTERS").getAsInteger(10, registerLimit);
  return {.device = {.isWholeProgram = setting("CUDAMEM_WHOLE_PROGRAM") == "1",
                     .useProofs = setting("CUDAMEM_PROOFS") != "0",
                     .registerLimit = registerLimit,
                     .ptxas = setting("CUDAMEM_PTXAS").str(),
                     .systemFolders = system},
          .host = {.scratchFolder = setting("CUDAMEM_IR_DIR").str(),
                   .systemFolders = system,
                   .deviceIrFile = setting("CUDAMEM_DEVICE_IR").str()},
          .standsInForNvcc = setting("CUDAMEM_AS_NVCC") == "1",
          .hasStaticTemplateStubs = setting("CUDAMEM_STATIC_STUBS") == "1"};
}

}  // namespace cudamem::pass
