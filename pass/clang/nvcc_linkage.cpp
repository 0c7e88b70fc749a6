#include "clang/nvcc_linkage.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "host/host_tables.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// A name on each line. cudamem-nvcc gives each source a scratch folder of its own.
std::string hiddenListPath(const Settings& settings) {
  return settings.host.scratchFolder + "/hidden";
}

StringSet<> readHiddenList(const Settings& settings) {
  StringSet<> names;
  if (const auto text = MemoryBuffer::getFile(hiddenListPath(settings))) {
    names.insert_range(split((*text)->getBuffer(), '\n'));
  }
  return names;
}

// An explicit specialisation is an ordinary function, and is not weak.
bool isInstantiation(const Function& stub) {
  const std::string name = stub.getName().str();
  ItaniumPartialDemangler demangler;
  if (!stub.isWeakForLinker() || demangler.partialDemangle(name.c_str())) return false;
  // Only a template has its return type in its name.
  const std::unique_ptr<char, decltype(&std::free)> type(
      demangler.getFunctionReturnType(nullptr, nullptr), &std::free);
  return type != nullptr && *type != '\0';
}

}  // namespace

void noteHiddenSymbols(Module& deviceModule, const Settings& settings) {
  std::error_code error;
  raw_fd_ostream list(hiddenListPath(settings), error, sys::fs::OF_Append);
  if (error) {
    deviceModule.getContext().emitError("cudamem: cannot write " + hiddenListPath(settings) + ": " +
                                        error.message());
    return;
  }
  for (GlobalValue& value : deviceModule.global_values()) {
    if (!value.hasHiddenVisibility()) continue;
    list << value.getName() << '\n';
    value.setVisibility(GlobalValue::DefaultVisibility);
  }
}

bool setLinkageAsNvccDoes(Module& hostModule, const Settings& settings) {
  const StringSet<> hidden = readHiddenList(settings);
  bool changed = false;
  for (const DeviceSymbol& symbol : findDeviceSymbols(hostModule)) {
    auto* host = dyn_cast<GlobalObject>(symbol.host);
    if (host == nullptr || host->isDeclarationForLinker() || host->hasLocalLinkage()) continue;
    const auto* stub = dyn_cast<Function>(host);
    if (stub != nullptr && settings.hasStaticTemplateStubs && isInstantiation(*stub)) {
      host->setLinkage(GlobalValue::InternalLinkage);
      host->setComdat(nullptr);
      changed = true;
    } else if (hidden.contains(symbol.deviceName)) {
      host->setVisibility(GlobalValue::HiddenVisibility);
      changed = true;
    }
  }
  return changed;
}

}  // namespace cudamem::pass
