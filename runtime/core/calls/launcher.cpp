#include "core/calls/launcher.h"

#include "core/calls/closed_launch.h"
#include "core/calls/entered_context.h"
#include "core/calls/last_error_guard.h"
#include "core/kernels/launch_failure.h"
#include "core/state/table_read.h"
#include "report/report_wording.h"
#include "support/diagnostics.h"

namespace cudamem::core {
namespace {

void mentionVariant(KernelFacts& facts, const LaunchPlan& plan) {
  const auto bit = static_cast<uint8_t>(1U << static_cast<unsigned>(plan.variant));
  if (plan.whyUnchecked != nullptr || (facts.variantsMentioned.fetch_or(bit) & bit) != 0) return;
  info(shortName(demangle(facts.name)) + " runs its " + abi::infoOf(plan.variant).name +
       " variant");
}

}  // namespace

// Hands one prepared launch to CUDA.
class Launcher::Issuer {
 public:
  Issuer(Launcher& launcher, const HostCall& call, const LaunchRequest& request, Found found,
         const Launch& launch, Issue issue)
      : launcher_(launcher),
        call_(call),
        request_(request),
        context_(*found.context),
        kernel_(*found.kernel),
        launch_(launch),
        issue_(issue) {}

  // A launch that works without checks must work with them, if need be by going without.
  Status issueWithFallback(PreparedLaunch& prepared) {
    Status status = issueVariant(prepared);
    if (status == kSuccess || !call_.canBeAltered()) return status;
    // A launch allocates the kernel's stacks and heap.
    if (launcher_.allocator_.makeRoomAfter(status)) status = issueVariant(prepared);
    LaunchPlan& plan = prepared.plan;
    if (status == kSuccess || isSticky(status) || launch_.stream.captureId != 0 ||
        plan.variant == kernel_.untouched()) {
      return status;
    }
    plan = {kernel_.untouched(), plan.readsTable, "CUDA refused to launch its checked variant"};
    return issueVariant(prepared);
  }

 private:
  Status issueVariant(PreparedLaunch& prepared) {
    const Variant variant = prepared.plan.variant;
    // A graph gets our code only when it is instantiated.
    if (kernel_.isOriginal(variant) || !call_.canBeAltered() || launch_.stream.captureId != 0)
      return issueAsProgram(request_.kernel, nullptr);
    const abi::LaunchHeader header{
        abi::makeLaunchTag(kernel_.facts->info.kernelId, static_cast<uint32_t>(launch_.number)),
        context_.fastDirectory()};
    return issueFunction(
        kernel_.code(variant).function,
        abi::infoOf(variant).takesBounds ? prepared.paramsWithBounds(kernel_, header) : nullptr);
  }

  // Going round cudart wins back time that the checks took. Failures must still be cudart's, so
  // it is not done where a first try could spoil a capture, or where cudart may have shut down.
  Status issueFunction(const Function& function, void** params) {
    if (request_.isOrdinary && launch_.stream.captureId == 0 && !launcher_.parts_.isExiting &&
        context_.device().launchDirectly(function, request_.shape, request_.stream,
                                         params != nullptr ? params : request_.params)) {
      if (lastError_) lastError_->undoFailure();
      return kSuccess;
    }
    return issueAsProgram(function.handle(call_.api), params);
  }

  // Only this can set the program's last error, so the commonest launch need not ask for that.
  Status issueAsProgram(const void* kernel, void** params) {
    if (lastError_) {
      lastError_->undoFailure();
    } else {
      lastError_.emplace(launcher_.parts_.backend, call_);
    }
    return issue_(kernel, params);
  }

  Launcher& launcher_;
  const HostCall& call_;
  const LaunchRequest& request_;
  ContextState& context_;
  Kernel& kernel_;
  const Launch& launch_;
  const Issue issue_;
  std::optional<LastErrorGuard> lastError_;
};

Launcher::Launcher(const Parts& parts, Contexts& contexts, Allocator& allocator, Waiter& waiter,
                   HangWatch& hangs)
    : parts_(parts),
      contexts_(contexts),
      allocator_(allocator),
      waiter_(waiter),
      hangs_(hangs),
      planner_(parts.options, parts.memory, contexts, waiter) {}

Launcher::Found Launcher::findKernel(const HostCall& call, const void* handle) {
  if (ContextState* context = contexts_.current()) {
    if (Kernel* kernel = context->kernels().find(handle)) return {context, kernel};
    allocator_.makeRoomForCode(*context);
  }
  const LastErrorGuard lastError(parts_.backend, call);
  const std::optional<FoundKernel> found =
      parts_.backend.findKernel(handle, call.api, call.module());
  lastError.undoFailure();
  ContextState* context = contexts_.current();
  if (!found || context == nullptr) return {context, nullptr};
  Kernel* kernel = context->kernels().find(handle);
  return {context, kernel != nullptr ? kernel : &context->kernels().add(handle, *found)};
}

Launcher::Found Launcher::preload(const HostCall& call, const void* handle) {
  const Found found = findKernel(call, handle);
  // At the launch this would wait for kernels that may by then be waiting for this one.
  if (found.kernel != nullptr && found.context->provisions().noteStackNeed(*found.kernel) &&
      waiter_.isIdle(*found.context)) {
    found.context->provisions().applyStackLimit();
  }
  return found;
}

PreparedLaunch Launcher::prepare(Found found, const LaunchRequest& request, Choice choice,
                                 Launch& launch) {
  Kernel& kernel = *found.kernel;
  found.context->provisions().provideFor(kernel);
  // Code that we did not compile may have raised the limit.
  if (request.shape.dynamicSharedBytes > kernel.maxDynamicSharedBytes) kernel.shareSettings();
  PreparedLaunch prepared =
      planner_.prepare({*found.context, kernel, request, launch.stream}, choice);
  if (parts_.options.verbosity != 0 && choice != Choice::Described)
    mentionVariant(*kernel.facts, prepared.plan);
  launch.kernel = kernel.facts;
  launch.shape = request.shape;
  launch.isChecked = prepared.plan.whyUnchecked == nullptr;
  for (size_t i = 0; i < std::min(prepared.roots.size(), Launch::kKeptRoots); ++i) {
    launch.roots[i] = prepared.roots[i].address;
  }
  return prepared;
}

Status Launcher::launchKnown(const HostCall& call, const LaunchRequest& request, Found found,
                             Issue issue) {
  ContextState& context = *found.context;
  const Kernel& kernel = *found.kernel;
  Launch launch{.stack = parts_.stacks.capture(call),
                .stream = parts_.backend.describeStream(request.stream)};
  const bool isCaptured = launch.stream.captureId != 0;
  PreparedLaunch prepared = prepare(found, request,
                                    !call.canBeAltered() ? Choice::OriginalOnly
                                    : isCaptured         ? Choice::Described
                                                         : Choice::AnyVariant,
                                    launch);
  const LaunchPlan& plan = prepared.plan;

  if (!isCaptured) {
    context.provisions().applyStackLimit();
    parts_.launches.add(launch);
  }
  if (plan.variant == Variant::SelfContained) parts_.launches.addUnnumbered(launch);
  std::optional<TableRead> tableRead;
  if (plan.readsTable && !isCaptured) {
    parts_.memory.confirmLearned();
    const bool knowsItsNumber = plan.variant != Variant::SelfContained &&
                                !kernel.has(abi::kUnboundedStack) &&
                                !kernel.has(abi::kLaunchesKernels);
    tableRead.emplace(contexts_, context, launch, knowsItsNumber);
  }
  {
    std::optional<ClosedLaunch> closed;
    if (kernel.isClosed && launch.stream.id != 0 && parts_.memory.isObserved() &&
        !parts_.isExiting) {
      closed.emplace(ClosedLaunch::Parts{parts_.memory, parts_.findings, context}, kernel, launch,
                     std::span(prepared.params.data(), prepared.params.size()));
    }
    const HangWatch::Scope watched(hangs_, context, launch);
    const Status status =
        Issuer(*this, call, request, found, launch, issue).issueWithFallback(prepared);
    if (status != kSuccess) return status;
  }

  // A graph counts its other kernels at each replay.
  if (!isCaptured || kernel.isSelfContained()) count(kernel, plan, launch.stack);
  launch.isChecked = plan.whyUnchecked == nullptr;
  if (isCaptured) {
    noteInGraph(found, launch);
  } else {
    launch.point =
        parts_.order.enqueue(launch.stream, {.isKernel = true,
                                             .mayWait = kernel.mayWait(),
                                             .readerLaunch = plan.readsTable ? launch.number : 0});
    parts_.launches.accepted(launch);
  }
  tableRead.reset();
  waiter_.afterLaunch(context, launch.stream);
  return kSuccess;
}

void Launcher::addGraphNode(const HostCall& call, const LaunchRequest& request) {
  const Found found = findKernel(call, request.kernel);
  if (found.kernel == nullptr) return;
  Launch launch{.stack = parts_.stacks.capture(call)};
  const PreparedLaunch prepared = prepare(found, request, Choice::Described, launch);
  if (launch.isChecked) parts_.launches.addUnnumbered(launch);
  if (found.kernel->isSelfContained()) count(*found.kernel, prepared.plan, launch.stack);
  noteInGraph(found, launch);
}

PreparedLaunch Launcher::prepareNode(Found found, const LaunchRequest& request, Choice choice) {
  Launch launch;
  PreparedLaunch prepared = prepare(found, request, choice, launch);
  noteInGraph(found, launch);
  return prepared;
}

void Launcher::noteInGraph(Found found, const Launch& launch) {
  if (found.kernel->mayWait()) graphsMayWait_ = true;
  // Code that began the capture unseen will launch the graph unseen.
  const uint64_t capture = launch.stream.captureId;
  if (capture != 0 && launch.isChecked && !parts_.memory.isObserved() &&
      !parts_.captures.knows(capture) && found.context->table() != nullptr) {
    found.context->table()->expectUnseenReaders();
  }
}

void Launcher::count(const Kernel& kernel, const LaunchPlan& plan, StackId stack) {
  KernelFacts& facts = *kernel.facts;
  if (plan.whyUnchecked == nullptr) {
    facts.checkedLaunches.fetch_add(1, std::memory_order_relaxed);
    return;
  }
  facts.uncheckedLaunches.fetch_add(1, std::memory_order_relaxed);
  facts.whyUnchecked.store(plan.whyUnchecked, std::memory_order_relaxed);
  // What the build or the options leave unchecked is no surprise.
  if (kernel.whyUnchecked == nullptr && !facts.wasMentioned.exchange(true)) {
    parts_.reporter.notice(shortName(demangle(facts.name)) + " ran unchecked, launched at " +
                           parts_.findings.placeOf(stack) + ": " + plan.whyUnchecked);
  }
}

Status Launcher::launch(const HostCall& call, const LaunchRequest& request, Issue issue) {
  const EnteredContext entered(parts_.backend, request.stream);
  Found found = findKernel(call, request.kernel);
  Status status = kSuccess;
  if (found.kernel != nullptr) {
    status = launchKnown(call, request, found, issue);
  } else {
    // There may have been no room to load it.
    status = allocator_.retryIfOutOfMemory(call, [&] {
      found = findKernel(call, request.kernel);
      return found.kernel != nullptr ? launchKnown(call, request, found, issue)
                                     : issue(request.kernel, nullptr);
    });
  }
  if (status != kSuccess && call.canBeAltered()) reportFailure(call, request, found, status);
  return status;
}

void Launcher::reportFailure(const HostCall& call, const LaunchRequest& request, Found found,
                             Status status) {
  const auto [context, kernel] = found;
  if (isSticky(status) || status == kShuttingDown || context == nullptr || context->isDead())
    return;

  FailedLaunch failed{.status = status, .shape = request.shape, .device = context->properties()};
  const char* name = deviceNameOf(request.kernel, call.module());
  if (kernel != nullptr) {
    const Function function = kernel->code(kernel->untouched()).function;
    name = kernel->facts->name.c_str();
    failed.kernel = context->device().attributes(function);
    failed.launchBounds = kernel->facts->info.maxThreads;
    if (request.isCooperative) {
      failed.cooperativeBlocksPerMultiprocessor = context->device().occupancy(
          function, static_cast<uint32_t>(productOf(request.shape.block)),
          request.shape.dynamicSharedBytes);
    }
  }
  const Launch launch{.stack = parts_.stacks.capture(call), .shape = request.shape};
  Finding finding{.kind = Kind::InvalidLaunch,
                  .stack = parts_.stacks.stack(launch.stack),
                  .kernel = name != nullptr ? demangle(name) : "",
                  .launch = parts_.findings.describe(launch),
                  .message = explainLaunchFailure(failed)};
  const std::string error = parts_.backend.describeError(status, call.api, call.module());
  if (finding.message.empty()) finding.message = "CUDA refused the launch";
  finding.notes.push_back("the kernel did not run, and the launch gave " + error);
  parts_.findings.reportCall(finding);
}

void Launcher::reportUnconfigured(const HostCall& call) {
  parts_.findings.reportCall(
      {.kind = Kind::InvalidLaunch,
       .stack = parts_.findings.stackOf(call),
       .kernel = call.site->frame.function,
       .message = "the kernel was called like a function, without <<<grid, block>>>",
       .notes = {"the kernel did not run"}});
}

}  // namespace cudamem::core
