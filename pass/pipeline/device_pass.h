// The device pass. A module and an options value go in, whoever made the module:
// docs/internals/device-pass.md has the contract.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Module.h>

#include <vector>

#include "ir/options.h"
#include "marks/source_marks.h"
#include "prove/kernel_plan.h"
#include "variants/kernel_variants.h"

namespace cudamem::pass {

// Whether this is device code that has not been through the pass yet.
bool isUncheckedDeviceModule(const llvm::Module& module);

// The stages, in their order. An optimiser may run between the first three. It works on one copy of
// each kernel, without checks, so that all variants compute the same results.
class DevicePass {
 public:
  DevicePass(llvm::Module& module, DeviceOptions options);

  void markSources();
  // Changes no behaviour of the module.
  void prove();
  // Makes the variants, with their checks, and the descriptions that the runtime reads.
  void check();
  // Keeps the checks from costing occupancy or the program's stack.
  void fit();

  void runAllStages();

  // For an optimiser, to keep them up to date.
  SourceMarks& marks() { return marks_; }
  // For an optimiser, before each pass that would delete a faulty access as undefined.
  static void keepFaults(llvm::Function& function);
  // Between `prove` and `check`. Null if nothing was proved of the kernel.
  [[nodiscard]] const KernelPlan* planOf(const llvm::Function& kernel) const;

 private:
  void prove(llvm::Function& function);
  // Returns, for each kernel that changed, a copy of it as it was.
  llvm::DenseMap<llvm::Function*, llvm::Function*> inlineCalls(
      llvm::ArrayRef<llvm::Function*> functions);

  llvm::Module& module_;
  const DeviceOptions options_;
  SourceMarks marks_{options_.systemFolders};
  llvm::StringMap<KernelPlan> plans_;
  std::vector<KernelVariants> kernels_;
};

}  // namespace cudamem::pass
