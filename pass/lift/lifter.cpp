#include "lift/lifter.h"

#include <llvm/IR/Verifier.h>
#include <llvm/TargetParser/Triple.h>

#include "ir/functions.h"
#include "lift/body.h"
#include "lift/contractions.h"
#include "lift/tidy.h"
#include "lift/unsupported.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using Failures = MapVector<Function*, std::string>;

Failures liftWanted(Module& module, Symbols& symbols) {
  Failures failures;
  Locations locations(module);
  for (size_t next = 0; next < symbols.wanted().size(); ++next) {
    const auto [function, source] = symbols.wanted()[next];
    symbols.enter(*source.file);
    locations.enter(*source.file);
    try {
      liftBody(*function, *source.symbol, symbols, locations);
      if (source.file->isDebug) forbidContractions(*function);
    } catch (const std::runtime_error& reason) {
      failures[function] = reason.what();
    }
  }
  return failures;
}

void wantRoots(const ptx::Module& file, StringRef onlyKernel, Symbols& symbols, Lifted& lifted) {
  symbols.enter(file);
  for (const ptx::Variable& variable : file.variables) {
    const bool isData =
        variable.space != "shared" && !variable.isExtern && !variable.type.ends_with("ref");
    if (onlyKernel.empty() && isData) symbols.variable(variable.name);
  }
  for (const ptx::Function& kernel : file.functions) {
    if (!kernel.isKernel || kernel.body.empty() ||
        (!onlyKernel.empty() && kernel.name != onlyKernel))
      continue;
    try {
      symbols.function(kernel.name);
    } catch (const Unsupported& reason) {
      lifted.unlifted[kernel.name.str()] = reason.what();
    }
  }
}

}  // namespace

Lifted lift(const ptx::Program& program, StringRef onlyKernel, LLVMContext& context) {
  const ArrayRef<ptx::Module> files = program.files();
  Lifted lifted{std::make_unique<Module>(files.front().path, context), {}, {}};
  Module& module = *lifted.module;
  module.setTargetTriple(Triple("nvptx64-nvidia-cuda"));
  module.setDataLayout(module.getTargetTriple().computeDataLayout());
  Symbols symbols(program, module);
  for (const ptx::Module& file : onlyKernel.empty() ? files : files.take_front())
    wantRoots(file, onlyKernel, symbols, lifted);

  Failures failures = liftWanted(module, symbols);
  for (const auto& [source, variable] : symbols.variables())
    lifted.variables[variable->getName().str()] = source;
  for (size_t next = 0; next < failures.size(); ++next) {
    const auto [function, reason] = *(failures.begin() + static_cast<ptrdiff_t>(next));
    for (User* call : function->users())
      failures.try_emplace(cast<CallInst>(call)->getFunction(), reason);
    if (isKernel(*function)) lifted.unlifted[function->getName().str()] = reason;
  }
  for (const auto& [function, reason] : failures) function->dropAllReferences();
  for (const auto& [function, reason] : failures) function->eraseFromParent();

  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    if (!isKernel(function)) function.setLinkage(GlobalValue::InternalLinkage);
    tidyLifted(function);
  }
  retypePointerParameters(module);
  if (verifyModule(module, &errs()))
    reportFatalInternalError("cudamem: the lifted code is malformed; this is our fault");
  return lifted;
}

}  // namespace cudamem::pass
