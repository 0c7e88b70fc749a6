// Shrinks a proof program before it is shipped.
#pragma once

#include "proof/program.h"

namespace cudamem::pass {

// The same program without what its accesses do not depend on. Fewer inputs mean fewer cache
// misses.
proof::Program pruned(const proof::Program& program);

}  // namespace cudamem::pass
