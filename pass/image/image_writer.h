// Writes the descriptions that the runtime reads from a loaded image. See abi/image.h.
#pragma once

#include <llvm/IR/Module.h>

#include <vector>

#include "abi/image.h"
#include "image/sites.h"
#include "prove/kernel_plan.h"

namespace cudamem::pass {

// Appends the module's id, as variants and module symbols have it.
std::string withModuleId(const llvm::Twine& name, uint64_t moduleId);

std::vector<abi::ParamInfo> parametersOf(const llvm::Function& kernel);

// Fills in the version and the counts of `info`.
void writeKernelInfo(llvm::Function& kernel, abi::KernelInfo info, const KernelPlan& plan);
// Amends what that has written.
void amendKernelInfo(llvm::Function& kernel, llvm::function_ref<void(abi::KernelInfo&)> amend);

// The program's own variables in global and constant memory.
std::vector<llvm::GlobalVariable*> dataOf(llvm::Module& module);

void writeModuleInfo(llvm::Module& module, uint32_t flags,
                     llvm::ArrayRef<llvm::GlobalVariable*> data, SiteTable& sites);

}  // namespace cudamem::pass
