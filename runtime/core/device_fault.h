// Explains a context's death in code that we did not check.
#pragma once

#include "core/process.h"

namespace cudamem::core {

// Names the launches that were in flight. `call` is the one that got the error, if the program's.
Finding describeDeviceFault(Process& process, ContextId context, Status status,
                            const HostCall& call);

}  // namespace cudamem::core
