// Registers the passes with Clang's pipeline, and by name for `opt`.

#include <llvm/Analysis/CGSCCPassManager.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>

#include <functional>
#include <memory>

#include "clang/constant_bank.h"
#include "clang/kernel_names.h"
#include "clang/linking_faults.h"
#include "clang/nvcc_linkage.h"
#include "clang/ptx_file_names.h"
#include "clang/ptxas_cloning.h"
#include "clang/settings.h"
#include "host/host_calls.h"
#include "host/host_device_ir.h"
#include "ir/math_library.h"
#include "pipeline/device_pass.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

struct State {
  const Settings settings = settingsFromEnvironment();
  std::optional<DevicePass> device;  // From the first step to the last.
};
using SharedState = std::shared_ptr<State>;

// Runs at every level of optimisation. `run` says whether it changed what analyses have seen.
template <class Unit>
class Step : public PassInfoMixin<Step<Unit>> {
 public:
  explicit Step(std::function<bool(Unit&)> run) : run_(std::move(run)) {}
  PreservedAnalyses run(Unit& unit, AnalysisManager<Unit>& /*analyses*/) {
    return run_(unit) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static StringRef name() { return "cudamem"; }
  static bool isRequired() { return true; }

 private:
  std::function<bool(Unit&)> run_;
};

Step<Module> onDevice(std::function<void(Module&)> stage) {
  return Step<Module>([stage = std::move(stage)](Module& module) {
    if (!isUncheckedDeviceModule(module)) return false;
    stage(module);
    return true;
  });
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

Step<Module> hostStep(const SharedState& state) {
  return Step<Module>([state](Module& module) {
    if (module.getTargetTriple().isNVPTX()) return false;
    const bool isInstrumented = instrumentHostModule(module, state->settings.host);
    if (!state->settings.standsInForNvcc) return isInstrumented;
    const bool isRelinked = setLinkageAsNvccDoes(module, state->settings);
    return nameStubsAsNvccDoes(module) || isRelinked || isInstrumented;
  });
}

Step<Module> beginStep(const SharedState& state, Effort effort) {
  return onDevice([state, effort](Module& module) {
    const Settings& settings = state->settings;
    inlineAddressConversions(module);
    mendForLinking(module);
    if (settings.standsInForNvcc) noteHiddenSymbols(module, settings);
    relieveConstantBank(module, settings);
    if (settings.standsInForNvcc) keepSharedProductsRounded(module);
    DeviceOptions options = settings.device;
    options.effort = effort;
    state->device.emplace(module, std::move(options)).markSources();
  });
}

Step<Module> proveStep(const SharedState& state) {
  return onDevice([state](Module& /*module*/) {
    if (state->device) state->device->prove();
  });
}

Step<Module> checkStep(const SharedState& state) {
  return onDevice([state](Module& module) {
    if (!state->device) return;
    state->device->check();
    if (!isUncheckedDeviceModule(module)) exportDeviceIr(module, state->settings.host);
    escapeFileNamesForPtx(module);
    state->device->fit();
    if (!state->settings.ptxasOptionsFile.empty())
      chooseCloning(module, state->settings.ptxasOptionsFile);
    state->device.reset();
  });
}

Step<Function> followStep(const SharedState& state) {
  return Step<Function>([state](Function& function) {
    if (state->device) state->device->marks().refresh(function);
    return false;
  });
}

// No extension point comes between a loop's unrolling and the passes that delete what it exposed,
// nor between the passes that make new accesses and those that merge them.
void watchPasses(PassBuilder& builder, const SharedState& state) {
  PassInstrumentationCallbacks* callbacks = builder.getPassInstrumentationCallbacks();
  if (callbacks == nullptr) return;
  callbacks->registerBeforeNonSkippedPassCallback([state](StringRef pass, const Any& unit) {
    const auto* const* found = any_cast<const Function*>(&unit);
    const bool deletes = pass == "SROAPass" || pass == "InstCombinePass";
    const bool merges = pass == "SimplifyCFGPass" || pass == "InstCombinePass";
    if (found == nullptr || !state->device) return;
    auto& function = const_cast<Function&>(**found);
    if (deletes) DevicePass::keepFaults(function);
    if (merges) state->device->marks().markNew(function);
  });
}

void joinPipeline(PassBuilder& builder, const SharedState& state) {
  watchPasses(builder, state);
  builder.registerPipelineStartEPCallback(
      [state](ModulePassManager& passes, OptimizationLevel level) {
        passes.addPass(hostStep(state));
        passes.addPass(beginStep(
            state, level == OptimizationLevel::O0 ? Effort::Unoptimised : Effort::Optimised));
      });
  builder.registerCGSCCOptimizerLateEPCallback(
      [state](CGSCCPassManager& passes, OptimizationLevel) {
        passes.addPass(createCGSCCToFunctionPassAdaptor(followStep(state)));
      });
  builder.registerPeepholeEPCallback([state](FunctionPassManager& passes, OptimizationLevel) {
    passes.addPass(followStep(state));
  });
  builder.registerOptimizerEarlyEPCallback(
      [state](ModulePassManager& passes, OptimizationLevel level, ThinOrFullLTOPhase) {
        if (level != OptimizationLevel::O0) passes.addPass(proveStep(state));
      });
  builder.registerOptimizerLastEPCallback(
      [state](ModulePassManager& passes, OptimizationLevel, ThinOrFullLTOPhase) {
        passes.addPass(checkStep(state));
      });
}

void registerPasses(PassBuilder& builder) {
  const auto state = std::make_shared<State>();
  joinPipeline(builder, state);
  builder.registerPipelineParsingCallback(
      [state](StringRef name, ModulePassManager& passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (name == "cudamem-host") {
          passes.addPass(hostStep(state));
        } else if (name == "cudamem-device") {
          passes.addPass(beginStep(state, Effort::Optimised));
          passes.addPass(proveStep(state));
          passes.addPass(checkStep(state));
        } else {
          return false;
        }
        return true;
      });
}

}  // namespace
}  // namespace cudamem::pass

extern "C" __attribute__((visibility("default"))) PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "cudamem", "1", cudamem::pass::registerPasses};
}
