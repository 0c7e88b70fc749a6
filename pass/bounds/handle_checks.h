// Checks tensor copies, textures and surfaces, whose addresses lie in an object.
//
//   copy [%tile], [%map, {%x}]   ->   %good = call @__cudamem_judge_tile(%map, %x)
//                                     if (%tile has room for the map's box)
//                                       copy [%tile], [%map, {%good ? %x : far}]
//   %v = tex [%t, {%i}]          ->   %good = no bad texture || @__cudamem_judge_texture(%t, %i)
//                                     %v = %good ? tex [%t, {%i}] : 0
//
// The host judges textures at launch, and the global side of maps among the kernel's parameters,
// so Lean leaves those out.
#pragma once

#include "bounds/check.h"
#include "marks/source_marks.h"

namespace cudamem::pass {

// A tensor map cannot be used from local memory, where the back end would copy a struct parameter
// that is not declared a grid constant. Libraries leave that word out for clang.
void keepTensorMapsInPlace(llvm::Function& kernel);

// Makes a root of the address in each tensor map that is among the kernel's parameters.
void findTensorMapRoots(llvm::Function& kernel, KernelRoots& roots);

bool usesTexture(const Accesses& accesses);

void checkHandleAccesses(const CheckedFunction& checked, CheckCollector& collector,
                         const SourceMarks& marks, SiteTable& sites);

}  // namespace cudamem::pass
