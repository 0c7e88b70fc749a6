// Checks tensor copies, textures and surfaces, whose addresses lie in an object.
//
//   cp.async.bulk.tensor [%map, {%x, %y}]   ->   %good = call @__cudamem_judge_tile(%map, %x, %y)
//                                                cp.async.bulk.tensor [%map, {%good ? %x : far,
//                                                %y}]
//   %v = tex [%texture, {%i}]               ->   %v = no bad texture ||
//   @__cudamem_judge_texture(...)
//                                                     ? tex [%texture, {%i}] : 0
//
// Lean leaves out textures, and maps among the kernel's parameters. The host judges those at
// launch.
#pragma once

#include "bounds/bounds.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

// Makes a root of the address in each tensor map that is among the kernel's parameters.
void findTensorMapRoots(llvm::Function& kernel, KernelRoots& roots);

bool usesTexture(const Accesses& accesses);

void checkHandleAccesses(const CheckedFunction& checked, BoundsBuilder& bounds,
                         const SourceMarks& marks, SiteTable& sites);

}  // namespace cudamem::pass
