#include "device_module.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/StructuralHash.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/xxhash.h>

#include "constant_bank.h"
#include "constant_faults.h"
#include "coverage.h"
#include "device_heap.h"
#include "device_library.h"
#include "function_checks.h"
#include "giant_functions.h"
#include "helper_versions.h"
#include "host_device_ir.h"
#include "image_writer.h"
#include "kernel_variants.h"
#include "linking_faults.h"
#include "math_library.h"
#include "nvcc_linkage.h"
#include "ptx_file_names.h"
#include "register_budget.h"
#include "settings.h"
#include "shared_indices.h"
#include "stack_growth.h"
#include "waiting_loops.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr unsigned kModuleIdBits = 64 - abi::kHandleIndexBits;

// The same for the same input, so that builds can be reproduced.
uint64_t moduleIdOf(const Module& module) {
  SmallVector<stable_hash> parts{xxh3_64bits(module.getSourceFileName()),
                                 StructuralHash(module, /*DetailedHash=*/true)};
  for (const DICompileUnit* unit : module.debug_compile_units()) {
    parts.push_back(xxh3_64bits(unit->getDirectory()));
  }
  for (const Function& function : module) {
    parts.push_back(xxh3_64bits(function.getName()));
    parts.push_back(xxh3_64bits(function.getFnAttribute("target-cpu").getValueAsString()));
    for (const Instruction& instruction : instructions(function)) {
      if (const DebugLoc& location = instruction.getDebugLoc()) parts.push_back(location.getLine());
    }
  }
  return std::max<uint64_t>(stable_hash_combine(parts) >> (64 - kModuleIdBits), 1);
}

// These return an address as an integer, which no bounds can go with.
void inlineAddressConversions(Module& module) {
  for (Function& function : module) {
    const StringRef name = function.getName();
    if (function.hasOptNone() && (name.contains("cvta_") || name.contains("get_smem_pointer"))) {
      function.removeFnAttr(Attribute::OptimizeNone);
      function.removeFnAttr(Attribute::NoInline);
      function.addFnAttr(Attribute::AlwaysInline);
    }
  }
}

SmallVector<Function*> definitions(Module& module) {
  return to_vector(make_pointer_range(make_filter_range(
      module, [](const Function& function) { return !function.isDeclaration(); })));
}

}  // namespace

bool isUncheckedDeviceModule(const Module& module) {
  return module.getTargetTriple().isNVPTX() && module.getNamedGlobal(abi::kStateSymbol) == nullptr;
}

void DeviceModule::begin(Module& module) {
  inlineAddressConversions(module);
  mendForLinking(module);
  if (standsInForNvcc()) noteHiddenSymbols(module);
  relieveConstantBank(module);
  if (standsInForNvcc()) keepSharedProductsRounded(module);
  marks_.noteFunctions(module);
  for (Function& function : module) marks_.refresh(function);
}

void DeviceModule::follow(Function& function) { marks_.refresh(function); }

void DeviceModule::beforeMerging(Function& function) { marks_.markNew(function); }

void DeviceModule::prove(Module& module) {
  for (Function* function : definitions(module)) {
    marks_.refresh(*function);
    signSharedIndices(*function);
    const bool isDead = isWholeProgram() && !isKernel(*function) && function->use_empty();
    if (!proofsAreOn() || isDead || isExempt(*function)) continue;
    KernelPlan plan = proveAccesses(*function, marks_);
    if (isKernel(*function)) plans_[function->getName()] = std::move(plan);
  }
}

void DeviceModule::check(Module& module, Effort effort) {
  revealConstantFaults(module);
  const SmallVector<Function*> functions = definitions(module);
  if (functions.empty() && dataOf(module).empty()) {
    escapeFileNamesForPtx(module);
    return;
  }
  SiteTable sites(moduleIdOf(module));
  const std::vector<GlobalVariable*> data = dataOf(module);
  for (Function* function : functions) {
    marks_.settle(*function);
    if (isExempt(*function)) remarkOnExemptFunction(*function);
  }

  const FunctionSet waiting = functionsThatMayWait(module);
  HelperVersions helpers(module);
  std::vector<KernelVariants> kernels;
  for (Function* function : functions) {
    if (!isKernel(*function)) continue;
    kernels.emplace_back(*function, std::move(plans_[function->getName()]), helpers, sites, effort);
    if (waiting.contains(function)) kernels.back().noteThatItMayWait();
  }
  const std::vector<CheckedFunction> others = helpers.finish();

  linkDeviceLibrary(module, sites.moduleId());
  for (const CheckedFunction& function : others) checkFunction(function, marks_, sites, effort);
  for (KernelVariants& kernel : kernels) kernel.check(marks_);
  dropConstantWrites(module);
  const bool usesHeap = distrustFreedBounds(module);
  finishDeviceLibrary(module,
                      effort == Effort::Optimised ? HotFunctions::Inline : HotFunctions::Call);
  splitGiantFunctions(module);
  writeModuleInfo(module,
                  (helpers.callsOtherModules() ? abi::kCallsOtherModules : 0U) |
                      (usesHeap ? abi::kUsesDeviceHeap : 0U) |
                      (isWholeProgram() ? 0U : abi::kIsRelocatable),
                  data, sites);
  for (Function& function : module) SourceMarks::strip(function);
  if (verifyModule(module, &errs())) {
    reportFatalInternalError("cudamem: the checked code is malformed; this is our fault");
  }
  exportDeviceIr(module);
  escapeFileNamesForPtx(module);
  budgetRegisters(module, kernels, effort);
  measureStackGrowth(module, kernels);
}

}  // namespace cudamem::pass
