#include "clang/linking_faults.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// With -fgpu-rdc, clang renames a static variable once it sees host code use it. Device code that
// it has emitted by then is left with the old name, which nothing defines.
void mendRenamedStatics(Module& module) {
  SmallVector<GlobalVariable*> mended;
  for (GlobalVariable& renamed : module.globals()) {
    const auto [name, suffix] = renamed.getName().rsplit("__static__");
    GlobalVariable* stale = suffix.empty() ? nullptr : module.getNamedGlobal(name);
    if (stale != nullptr && stale->isDeclaration() && stale->getType() == renamed.getType()) {
      stale->replaceAllUsesWith(&renamed);
      mended.push_back(stale);
    }
  }
  for (GlobalVariable* stale : mended) stale->eraseFromParent();
}

// Clang declares another file's kernel as if it were a device function. Only this attribute, which
// it gives to nothing but kernels, tells them apart.
void mendKernelDeclarations(Module& module) {
  for (Function& function : module) {
    if (function.isDeclaration() && function.hasFnAttribute("uniform-work-group-size")) {
      function.setCallingConv(CallingConv::PTX_Kernel);
    }
  }
}

}  // namespace

void mendForLinking(Module& module) {
  mendRenamedStatics(module);
  mendKernelDeclarations(module);
}

}  // namespace cudamem::pass
