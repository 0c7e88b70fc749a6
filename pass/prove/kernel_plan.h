// Proves what it can of each access, while loops still have the shape that their author gave them.
#pragma once

#include <llvm/IR/Function.h>

#include <cstdint>
#include <vector>

#include "analysis/pointer_origin.h"
#include "ir/options.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

struct KernelPlan {
  KernelRoots roots;
  std::vector<uint8_t> proof;
  bool provesEveryAccess = false;
};

// Leaves its verdicts in the marks. The plan means nothing unless the function is a kernel.
KernelPlan proveAccesses(llvm::Function& function, SourceMarks& marks,
                         const DeviceOptions& options);

}  // namespace cudamem::pass
