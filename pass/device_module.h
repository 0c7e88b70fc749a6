// The stages that a device module goes through, at their places in the optimiser's pipeline.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Module.h>

#include "guards.h"
#include "kernel_plan.h"
#include "source_marks.h"

namespace cudamem::pass {

// Whether this is device code that has not been through the plugin yet.
bool isUncheckedDeviceModule(const llvm::Module& module);

// The optimiser works on one copy of each kernel, without checks, so that all variants compute the
// same results. Until the last stage we only take notes.
class DeviceModule {
 public:
  void begin(llvm::Module& module);
  void follow(llvm::Function& function);
  void beforeMerging(llvm::Function& function);
  void prove(llvm::Module& module);
  void check(llvm::Module& module, Effort effort);

 private:
  SourceMarks marks_;
  llvm::StringMap<KernelPlan> plans_;
};

}  // namespace cudamem::pass
