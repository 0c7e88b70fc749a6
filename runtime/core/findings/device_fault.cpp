#include "core/findings/device_fault.h"

#include <algorithm>
#include <string>
#include <vector>

#include "report/report_wording.h"
#include "support/text.h"

namespace cudamem::core {
namespace {

constexpr size_t kListedLaunches = 8;

// Newest first, and each place once.
std::vector<Launch> launchesInFlight(const DeviceFaultParts& parts, ContextId context) {
  std::vector<Launch> launches;
  parts.launches.forEachRecent(LaunchLog::kCapacity, [&](const Launch& launch) {
    const auto isSame = [&](const Launch& other) {
      return other.stack == launch.stack && other.kernel == launch.kernel;
    };
    if (launch.point.context == context && !parts.order.isFinished(launch.point) &&
        std::ranges::none_of(launches, isSame)) {
      launches.push_back(launch);
    }
    return true;
  });
  return launches;
}

// How much of the kernel could have faulted unnoticed.
int suspicion(const Launch& launch) {
  if (!launch.isChecked) return 2;
  const abi::KernelInfo& info = launch.kernel->info;
  return info.uncheckedAccesses != 0 || (info.flags & abi::kUnboundedStack) != 0 ? 1 : 0;
}

std::string adviceFor(Status status, const Launch* suspect) {
  if (status == kLaunchTimeout) {
    return "the GPU also drives a display, whose watchdog ends kernels after a few seconds: split "
           "the work, or look for an endless loop with hang_s=1";
  }
  if (suspect == nullptr) {
    return "no launch of checked code was in flight, so look at the arguments of the library calls "
           "before this one, or run with CUDA_LAUNCH_BLOCKING=1 to find which";
  }
  const KernelFacts& kernel = *suspect->kernel;
  if (!suspect->isChecked) {
    return std::string("this kernel ran unchecked, as ") + kernel.whyUnchecked.load() +
           "; check it, or run it under compute-sanitizer";
  }
  if (status == kStackError || (kernel.info.flags & abi::kUnboundedStack) != 0) {
    return "the stack may have overflowed: look for deep recursion, or raise cudaLimitStackSize";
  }
  if (kernel.info.uncheckedAccesses != 0) {
    return "this kernel has " + counted(kernel.info.uncheckedAccesses, "instruction") +
           " that cannot be checked; -Rpass-missed=cudamem lists them";
  }
  return "the cause may also be a library's kernel, or a function that this one calls and that is "
         "not checked; try compute-sanitizer";
}

}  // namespace

Finding describeDeviceFault(const DeviceFaultParts& parts, ContextId context, Status status,
                            const HostCall& call) {
  const std::vector<Launch> launches = launchesInFlight(parts, context);
  const auto likeliest = std::ranges::max_element(launches, {}, suspicion);
  const Launch* suspect = launches.empty() ? nullptr : &*likeliest;

  Finding finding{.kind = status == kLaunchTimeout ? Kind::Hang : Kind::DeviceFault,
                  .message = "the context died with " +
                             parts.backend.describeError(status, call.api, call.module())};
  if (suspect != nullptr) {
    finding.launch = parts.findings.describe(*suspect);
    finding.stack = finding.launch->stack;
    finding.kernel = demangle(suspect->kernel->name);
  } else {
    finding.stack = parts.findings.stackOf(call);
  }
  if (launches.size() > 1) {
    finding.notes.push_back("launches from " + counted(launches.size(), "place") +
                            " were in flight; run with sync=1 to find the one");
    for (size_t i = 0; i < std::min(launches.size(), kListedLaunches); ++i) {
      finding.notes.push_back("in flight: " + shortName(demangle(launches[i].kernel->name)) +
                              " from " + parts.findings.placeOf(launches[i].stack) +
                              (launches[i].isChecked ? "" : " (unchecked)"));
    }
  }
  finding.notes.push_back(adviceFor(status, suspect));
  return finding;
}

}  // namespace cudamem::core
