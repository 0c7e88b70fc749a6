// Makes a kernel's variants, which abi/variants.h describes.
//
//   k(p, n)   ->   k(p, n)                             SelfContained
//                  k__cudamem_plain_<id>(p, n)
//                  k__cudamem_lean_<id>(p, n, bounds)  and the same for Full
#pragma once

#include <llvm/IR/Function.h>

#include "abi/image.h"
#include "bounds/function_checks.h"
#include "ir/options.h"
#include "prove/kernel_plan.h"
#include "variants/check_budget.h"
#include "variants/helper_versions.h"

namespace cudamem::pass {

class KernelVariants {
 public:
  // Copies the kernel and redirects the copies' calls. The kernel itself becomes SelfContained.
  // If its calls were inlined, Plain is made of `before`, which is what it was.
  KernelVariants(llvm::Function& kernel, KernelPlan plan, Allowance allowance,
                 HelperVersions& helpers, SiteTable& sites, const DeviceOptions& options,
                 llvm::Function* before = nullptr);

  void noteThatItMayWait() { info_.flags |= abi::kMayWait; }
  [[nodiscard]] bool has(abi::KernelFlag flag) const { return (info_.flags & flag) != 0; }

  // Inserts the checks, drops a variant that has none, and describes the rest for the runtime.
  void check(const SourceMarks& marks, SiteTable& sites);

  // Null for an exempt kernel.
  [[nodiscard]] llvm::Function* plain() const { return plain_; }
  [[nodiscard]] llvm::Function& selfContained() const { return *kernel_; }
  [[nodiscard]] llvm::Function* lean() const { return lean_; }
  [[nodiscard]] llvm::Function* full() const { return full_; }

 private:
  llvm::Function* copyAs(abi::Variant variant, llvm::Function& source);
  CheckedSummary checkLean(const SourceMarks& marks, SiteTable& sites);

  llvm::Function* kernel_;
  KernelPlan plan_;
  bool needsSimpleChecks_;
  const DeviceOptions* options_;
  abi::KernelInfo info_{};
  llvm::Function* plain_ = nullptr;
  llvm::Function* lean_ = nullptr;
  llvm::Function* full_ = nullptr;
};

}  // namespace cudamem::pass
