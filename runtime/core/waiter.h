// Follows the program's waits for the device, which is when findings are reported.
#pragma once

#include <chrono>

#include "core/contexts.h"
#include "core/function_ref.h"

namespace cudamem::core {

// Thread-safe. Each `wait` is the program's own call: a synchronisation, or a query that says
// kSuccess only when all is done. Its result is returned.
class Waiter {
 public:
  using Wait = FunctionRef<Status()>;

  Waiter(Process& process, Contexts& contexts) : process_(process), contexts_(contexts) {}

  Status waitForContext(Wait wait);
  Status waitForStream(StreamHandle stream, Wait wait);
  Status waitForEvent(const void* event, Wait wait);
  // For a copy, which waits for the stream or not depending on the memory.
  Status mayWaitForStream(StreamHandle stream, Wait wait);

  // These wait for the context's work. An error is left for the program's call to meet.
  Status synchronize(Context& context);
  Status synchronizeAsFreeDoes(Context& context);
  // Whether a call that waits for the device would return at once. Breaks no capture.
  bool isIdle(Context& context);

  // A kernel that waits for the host, or one that is not ours, may be meant to outlive the program.
  static constexpr std::chrono::seconds kBriefDrain{5};
  static constexpr std::chrono::seconds kFullDrain{120};
  // For contexts that are about to end. Waits for their kernels, briefly for the kind above and up
  // to `limit` for the others, and reports all, with final counts.
  void drain(std::chrono::seconds limit = kFullDrain);
  void drain(Context& context, std::chrono::seconds limit = kFullDrain);

  // Takes new records without waiting, unless the options or the process's end call for it.
  void afterLaunch(Context& context, const StreamInfo& stream);
  // For the result of any CUDA call. Explains a context's death, once.
  void afterError(Context* context, Status status, const HostCall& call = {});

 private:
  Status finish(Context* context, Status status);
  Status waitForAllOf(Context& context, Wait wait);
  bool hasWorkThatWillFinish(Context& context);

  Process& process_;
  Contexts& contexts_;
};

}  // namespace cudamem::core
