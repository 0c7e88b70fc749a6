#include "variants/linked_registers.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>

#include "bounds/device_library.h"
#include "ir/checked_calls.h"
#include "ir/functions.h"
#include "variants/helper_versions.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

bool isEntry(const Function& function) {
  return !function.hasLocalLinkage() || function.hasAddressTaken();
}

SetVector<Function*> privateCalleesOf(Function& root) {
  return reachedFrom(root, std::not_fn(isEntry));
}

bool isLibraryFunction(const Function& function) {
  return any_of(function.users(), [](const User* user) {
    return isa<CallBase>(user) && isLibraryCall(*cast<CallBase>(user));
  });
}

bool hasChecks(Function& entry) {
  return any_of(privateCalleesOf(entry), [](const Function* function) {
    return isCheckedVersion(*function) || isLibraryFunction(*function);
  });
}

// Unlike .maxnreg, it says nothing of the callees.
void limitOwnRegisters(Function& function, unsigned registers) {
  IRBuilder<> builder(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  const std::string text = ".pragma \"local_maxnreg " + std::to_string(registers) + "\";";
  builder.CreateCall(InlineAsm::get(FunctionType::get(builder.getVoidTy(), false), text, "",
                                    /*hasSideEffects=*/true));
}

}  // namespace

unsigned registersWithCallees(Function& function, const StringMap<Usage>& usage) {
  unsigned registers = 0;
  for (const Function* each : reachedFrom(function, std::not_fn(&Function::isInterposable)))
    registers = std::max(registers, usage.lookup(each->getName()).registers);
  return registers;
}

void limitLinkedRegisters(Module& module, RegisterLimits limits, unsigned fewest) {
  // A limit is also a licence: ptxas takes more under a high one than under none.
  SmallPtrSet<Function*, 16> untouched;
  for (Function& function : module) {
    if (function.isDeclaration() || limits.contains(&function)) continue;
    if (isLibraryFunction(function) ||
        (isEntry(function) && hasChecks(function) && !isKernel(function) && !isExempt(function))) {
      limits[&function] = fewest;
    } else if (isEntry(function) || function.getName().ends_with(kPlainHelperSuffix)) {
      untouched.insert_range(privateCalleesOf(function));
    }
  }
  RegisterLimits least;
  for (const auto& [root, limit] : limits) {
    for (Function* function : privateCalleesOf(*root)) {
      unsigned& known = least.try_emplace(function, limit).first->second;
      known = std::min(known, limit);
    }
  }
  for (const auto& [function, limit] : least) {
    if (limits.contains(function) || !untouched.contains(function))
      limitOwnRegisters(*function, limit);
  }
}

}  // namespace cudamem::pass
