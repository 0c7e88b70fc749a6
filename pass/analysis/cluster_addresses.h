// Recognises the addresses of other blocks' shared memory.
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

// If this is a `mapa`, the address in the block's own shared memory that it maps. Otherwise null.
llvm::Value* mappedAddressOf(const llvm::Value& value);
// Whether that `mapa` takes and gives offsets in the shared space, rather than generic addresses.
bool mapsSharedOffsets(const llvm::Value& mapping);

// In its own body.
bool mapsAddresses(const llvm::Function& function);

}  // namespace cudamem::pass
