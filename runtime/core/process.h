// What all contexts of a process share.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "abi/entry_points.h"
#include "core/address_space.h"
#include "core/backend.h"
#include "core/call_stack.h"
#include "core/captures.h"
#include "core/fences.h"
#include "core/graph_memory.h"
#include "core/launch_log.h"
#include "core/options.h"
#include "core/reporter.h"
#include "core/site_table.h"
#include "core/stream_order.h"

namespace cudamem::core {

// A call that the program is making.
struct HostCall {
  const char* name = "";  // Without a version or stream suffix. Never freed.
  Api api = Api::Runtime;
  const abi::CallSite* site = nullptr;  // Null if the caller is not checked code.

  [[nodiscard]] const abi::HostModule* module() const {
    return site != nullptr ? site->module : nullptr;
  }
};

// What an interceptor found out about the calling thread's current call, for when it has failed.
struct CallNotes {
  bool isExplained = false;  // A finding says why already.
  uint64_t askedBytes = 0;
};
CallNotes& callNotes();

// The name in device code of one of a unit's host stubs or variables, or null.
const char* deviceNameOf(const void* symbol, const abi::HostModule* module);

// Every member is thread-safe.
struct Process {
  Process(Options settings, Backend& chosenBackend);

  // Every finding goes through here, so that `halt` applies.
  Submission report(const Finding& finding);
  // For a finding that is the reason why the current call fails.
  void reportCall(const Finding& finding);

  [[nodiscard]] AllocationInfo describe(const Block& block) const;
  [[nodiscard]] LaunchInfo describe(const Launch& launch) const;
  [[nodiscard]] Stack stackOf(const HostCall& call);
  // "demo.cu:24"
  [[nodiscard]] std::string placeOf(StackId stack) const;

  const Options options;
  Backend& backend;
  Reporter reporter;
  SiteTable sites;
  StackDepot stacks;
  AddressSpace memory;
  StreamOrder order;
  LaunchLog launches;
  Fences fences{backend, memory};
  GraphMemory graphMemory{backend, memory, launches};
  Captures captures;
  std::atomic<bool> isExiting = false;
};

// While one lives, the current context is the stream's, where the stream's work will run.
class StreamContext {
 public:
  StreamContext(Backend& backend, StreamHandle stream)
      : backend_(backend),
        hasEntered_(stream > kPerThreadStream && backend.enterContextOf(stream)) {}
  ~StreamContext() {
    if (hasEntered_) backend_.leaveContext();
  }
  StreamContext(const StreamContext&) = delete;
  StreamContext& operator=(const StreamContext&) = delete;

 private:
  Backend& backend_;
  const bool hasEntered_;
};

// Keeps a failure that the sanitizer provokes, and then mends, out of cudaGetLastError.
class LastErrorGuard {
 public:
  LastErrorGuard(Backend& backend, const HostCall& call)
      : backend_(backend),
        module_(call.module()),
        wasClear_(call.api == Api::Runtime && backend.peekLastError(module_) == kSuccess) {}

  void undoFailure() const {
    if (wasClear_) backend_.clearLastError(module_);
  }

 private:
  Backend& backend_;
  const abi::HostModule* module_;
  bool wasClear_;
};

}  // namespace cudamem::core
