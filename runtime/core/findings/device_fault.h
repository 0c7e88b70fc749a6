// Explains a context's death in code that we did not check.
#pragma once

#include "backend/backend.h"
#include "core/findings/findings.h"
#include "core/kernels/launch_log.h"
#include "core/streams/stream_order.h"

namespace cudamem::core {

struct DeviceFaultParts {
  Backend& backend;
  StreamOrder& order;
  LaunchLog& launches;
  Findings& findings;
};

// Names the launches that were in flight. `call` is the one that got the error, if the program's.
Finding describeDeviceFault(const DeviceFaultParts& parts, ContextId context, Status status,
                            const HostCall& call);

}  // namespace cudamem::core
