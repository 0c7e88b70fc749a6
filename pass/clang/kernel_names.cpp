#include "clang/kernel_names.h"

#include <llvm/Demangle/Demangle.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "host/host_call_plan.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// Empty if this only has a stub's name in it, as a template argument say.
std::string kernelNameOf(std::string stub) {
  if (StringRef plain = stub; plain.consume_front(kStubPrefix)) return plain.str();
  ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(stub.c_str())) return "";
  const std::unique_ptr<char, decltype(&std::free)> base(
      demangler.getFunctionBaseName(nullptr, nullptr), &std::free);
  StringRef kernel = base != nullptr ? base.get() : "";
  const auto mangle = [](StringRef name) { return std::to_string(name.size()) + name.str(); };
  const std::string mangled = mangle(kernel);
  const size_t start = stub.find(mangled);
  if (start == std::string::npos || !kernel.consume_front(kStubPrefix)) return "";
  return stub.replace(start, mangled.size(), mangle(kernel));
}

}  // namespace

bool nameStubsAsNvccDoes(Module& module) {
  bool changed = false;
  for (Function& stub : module) {
    if (!isLaunchStub(stub) || stub.hasLocalLinkage()) continue;
    const std::string name = kernelNameOf(stub.getName().str());
    if (name.empty() || module.getNamedValue(name) != nullptr) continue;
    changed = true;
    if (stub.isDeclarationForLinker()) {
      stub.deleteBody();
      stub.setName(name);
      // A library registers the stub itself, so an entry in a program's PLT cannot stand for it.
      if (stub.hasDefaultVisibility()) stub.setDSOLocal(false);
      continue;
    }
    // Nothing here uses the alias, and the optimiser must not drop it for that.
    const auto linkage = stub.isWeakForLinker() ? GlobalValue::WeakODRLinkage : stub.getLinkage();
    GlobalAlias::create(linkage, name, &stub)->setVisibility(stub.getVisibility());
  }
  return changed;
}

}  // namespace cudamem::pass
