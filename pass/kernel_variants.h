// Makes a kernel's variants, which abi/image.h describes.
#pragma once

#include <llvm/IR/Function.h>

#include "abi/image.h"
#include "function_checks.h"
#include "guards.h"
#include "helper_versions.h"
#include "kernel_plan.h"

namespace cudamem::pass {

// The most threads in a block that the kernel declares, or zero.
uint32_t launchBoundOf(const llvm::Function& kernel);

class KernelVariants {
 public:
  // Copies the kernel and redirects the copies' calls. The kernel itself becomes the variant under
  // its own name.
  KernelVariants(llvm::Function& kernel, KernelPlan plan, HelperVersions& helpers, SiteTable& sites,
                 Effort effort);

  void noteThatItMayWait() { info_.flags |= abi::kMayWait; }
  [[nodiscard]] bool has(abi::KernelFlag flag) const { return (info_.flags & flag) != 0; }

  // Inserts the checks, drops a variant that has none, and describes the rest for the runtime.
  void check(const SourceMarks& marks);

  // Null for an exempt kernel.
  [[nodiscard]] llvm::Function* plain() const { return plain_; }
  [[nodiscard]] llvm::Function& ownName() const { return *kernel_; }
  [[nodiscard]] llvm::Function* lean() const { return lean_; }
  [[nodiscard]] llvm::Function* full() const { return full_; }

 private:
  llvm::Function* copyAs(const char* infix, bool takesBounds);
  CheckedSummary checkLean(const SourceMarks& marks);

  llvm::Function* kernel_;
  KernelPlan plan_;
  SiteTable* sites_;
  Effort effort_;
  abi::KernelInfo info_{};
  llvm::Function* plain_ = nullptr;
  llvm::Function* lean_ = nullptr;
  llvm::Function* full_ = nullptr;
};

}  // namespace cudamem::pass
