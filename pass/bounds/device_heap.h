// Sends device-side malloc and free through the device library.
//
//   %p = call @malloc(%n)   ->   %p = call @__cudamem_malloc(%n, %place)
#pragma once

#include <llvm/IR/Function.h>

#include "bounds/bounds.h"
#include "image/sites.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

bool isHeapCall(const llvm::Instruction& instruction);

// Before any origin is traced, since it replaces pointers.
void trackDeviceHeap(llvm::Function& function, BoundsBuilder& bounds, const SourceMarks& marks,
                     SiteTable& sites);

// For a module whose checks are in place. Tells each lookup whose bounds may still be in use after
// a free to keep none for a heap block. Returns whether the module uses the heap at all.
bool distrustFreedBounds(llvm::Module& module);

}  // namespace cudamem::pass
