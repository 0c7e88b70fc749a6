// Follows the program's waits for the device, which is when findings are reported.
#pragma once

#include <chrono>

#include "backend/backend.h"
#include "core/findings/device_fault.h"
#include "core/findings/findings.h"
#include "core/memory/address_space.h"
#include "core/state/contexts.h"
#include "core/streams/captures.h"
#include "core/streams/stream_order.h"
#include "support/function_ref.h"
#include "support/options.h"

namespace cudamem::core {

// Thread-safe. Each `wait` is the program's own call: a synchronisation, or a query that says
// kSuccess only when all is done. Its result is returned.
class Waiter {
 public:
  struct Parts {
    const Options& options;
    Backend& backend;
    AddressSpace& memory;
    StreamOrder& order;
    Findings& findings;
    Captures& captures;
    const std::atomic<bool>& isExiting;
    DeviceFaultParts deaths;
  };

  using Wait = FunctionRef<Status()>;

  Waiter(const Parts& parts, Contexts& contexts) : parts_(parts), contexts_(contexts) {}

  Status waitForContext(Wait wait);
  Status waitForStream(StreamHandle stream, Wait wait);
  Status waitForEvent(const void* event, Wait wait);
  // For a copy, which waits for the stream or not depending on the memory.
  Status mayWaitForStream(StreamHandle stream, Wait wait);

  // These wait for the context's work. An error is left for the program's call to meet.
  Status synchronize(ContextState& context);
  Status synchronizeAsFreeDoes(ContextState& context);
  // Whether a call that waits for the device would return at once. Breaks no capture.
  bool isIdle(ContextState& context);

  // False if its work seems to wait for the caller, since it may and has not ended within a second.
  bool willFinish(ContextState& context);
  // Waits for all of the context's work, unless that could end a capture or never return.
  bool waitUnnoticed(ContextState& context);
  // Loading waits for the device, so it is much the same.
  bool canLoadCode(ContextState& context);

  // A kernel that waits for the host, or one that is not ours, may be meant to outlive the program.
  static constexpr std::chrono::seconds kBriefDrain{5};
  static constexpr std::chrono::seconds kFullDrain{120};
  // For contexts that are about to end. Waits for their kernels, briefly for the kind above and up
  // to `limit` for the others, and reports all, with final counts.
  void drain(std::chrono::seconds limit = kFullDrain);
  void drain(ContextState& context, std::chrono::seconds limit = kFullDrain);

  // Takes new records without waiting, unless the options or the process's end call for it.
  void afterLaunch(ContextState& context, const StreamInfo& stream);
  // For the result of any CUDA call. Explains a context's death, once.
  void afterError(ContextState* context, Status status, const HostCall& call = {});

 private:
  Status finish(ContextState* context, Status status);
  Status waitForAllOf(ContextState& context, Wait wait);
  bool hasWorkThatWillFinish(ContextState& context);

  const Parts parts_;
  Contexts& contexts_;
  std::atomic<bool> wasStuck_ = false;
};

}  // namespace cudamem::core
