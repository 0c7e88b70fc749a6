// Registers the passes with Clang's pipeline, and by name for `opt`.
#include <llvm/Analysis/CGSCCPassManager.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>

#include <functional>
#include <memory>

#include "constant_faults.h"
#include "device_module.h"
#include "host_calls.h"
#include "kernel_names.h"
#include "nvcc_linkage.h"
#include "settings.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using SharedState = std::shared_ptr<DeviceModule>;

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

Step<Module> hostStep() {
  return Step<Module>([](Module& module) {
    if (module.getTargetTriple().isNVPTX()) return false;
    const bool isInstrumented = instrumentHostModule(module);
    if (!standsInForNvcc()) return isInstrumented;
    const bool isRelinked = setLinkageAsNvccDoes(module);
    return nameStubsAsNvccDoes(module) || isRelinked || isInstrumented;
  });
}

Step<Module> beginStep(const SharedState& state) {
  return onDevice([state](Module& module) { state->begin(module); });
}

Step<Module> proveStep(const SharedState& state) {
  return onDevice([state](Module& module) { state->prove(module); });
}

Step<Module> checkStep(const SharedState& state, Effort effort) {
  return onDevice([state, effort](Module& module) { state->check(module, effort); });
}

Step<Function> followStep(const SharedState& state) {
  return Step<Function>([state](Function& function) {
    if (isUncheckedDeviceModule(*function.getParent())) state->follow(function);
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
    if (found == nullptr || !(deletes || merges) ||
        !isUncheckedDeviceModule(*(*found)->getParent())) {
      return;
    }
    auto& function = const_cast<Function&>(**found);
    if (deletes) hideConstantFaults(function);
    if (merges) state->beforeMerging(function);
  });
}

void joinPipeline(PassBuilder& builder, const SharedState& state) {
  watchPasses(builder, state);
  builder.registerPipelineStartEPCallback([state](ModulePassManager& passes, OptimizationLevel) {
    passes.addPass(hostStep());
    passes.addPass(beginStep(state));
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
      [state](ModulePassManager& passes, OptimizationLevel level, ThinOrFullLTOPhase) {
        passes.addPass(checkStep(
            state, level == OptimizationLevel::O0 ? Effort::Unoptimised : Effort::Optimised));
      });
}

void registerPasses(PassBuilder& builder) {
  const auto state = std::make_shared<DeviceModule>();
  joinPipeline(builder, state);
  builder.registerPipelineParsingCallback(
      [state](StringRef name, ModulePassManager& passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (name == "cudamem-host") {
          passes.addPass(hostStep());
        } else if (name == "cudamem-device") {
          passes.addPass(beginStep(state));
          passes.addPass(proveStep(state));
          passes.addPass(checkStep(state, Effort::Optimised));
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
