#include "core/launcher.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <list>
#include <memory_resource>
#include <optional>
#include <vector>

#include "core/launch_failure.h"
#include "core/report_wording.h"

namespace cudamem::core {
namespace {

// While one lives, the context's table is up to date and counts as being read.
class TableRead {
 public:
  TableRead(const Contexts& contexts, Context& context, const Launch& launch, bool knowsItsNumber)
      : table_(context.table()) {
    if (table_ != nullptr)
      table_->beginRead({launch, knowsItsNumber, contexts.unreachableFrom(context)});
  }
  ~TableRead() {
    if (table_ != nullptr) table_->endRead();
  }
  TableRead(const TableRead&) = delete;
  TableRead& operator=(const TableRead&) = delete;

 private:
  TableFeed* table_;
};

}  // namespace

// One launch of one kernel. Unless the kernel has very many parameters, it allocates nothing.
class Launcher::Attempt {
 public:
  Attempt(Launcher& launcher, const HostCall& call, const LaunchRequest& request, Found found)
      : launcher_(launcher),
        process_(launcher.process_),
        call_(call),
        request_(request),
        context_(*found.context),
        kernel_(*found.kernel),
        threads_(productOf(request.shape.block)),
        launch_{.kernel = kernel_.facts,
                .stack = process_.stacks.capture(call.site),
                .shape = request.shape} {
    context_.provisions().provideFor(kernel_);
  }

  // Code that is not ours launches a kernel as it is.
  enum class Choice : uint8_t { AnyVariant, OwnNameOnly };

  Status run(Issue issue, Choice choice = Choice::AnyVariant) {
    launch_.stream = process_.backend.describeStream(request_.stream);
    if (request_.shape.dynamicSharedBytes > kernel_.maxDynamicSharedBytes) {
      kernel_.shareSettings(context_.device());  // Code that we did not compile may have raised it.
    }
    const bool isCaptured = launch_.stream.captureId != 0;
    if (!isCaptured) context_.provisions().applyStackLimit();
    // A graph keeps its parameters, and bounds among them would go stale.
    LaunchPlan plan = choosePlan(isCaptured ? Choice::OwnNameOnly : choice);
    launch_.isChecked = plan.whyUnchecked == nullptr;
    if (!isCaptured) process_.launches.add(launch_);
    if (plan.variant == Variant::Own && launch_.isChecked) process_.launches.addUnnumbered(launch_);

    // Kernels that it launches run under their own names, and a fault may lie in another mapping.
    plan.readsTable |= kernel_.has(abi::kLaunchesKernels) ||
                       (plan.variant != Variant::Plain && launch_.isChecked &&
                        process_.memory.map().hasMappings());
    std::optional<TableRead> tableRead;
    if (plan.readsTable && !isCaptured) {
      process_.memory.confirmLearned();
      const bool knowsItsNumber = plan.variant != Variant::Own &&
                                  !kernel_.has(abi::kUnboundedStack) &&
                                  !kernel_.has(abi::kLaunchesKernels);
      tableRead.emplace(launcher_.contexts_, context_, launch_, knowsItsNumber);
    }
    const HangWatch::Scope watched(launcher_.hangs_, context_, launch_);
    const Status status = issueWithFallback(plan, issue);
    if (status != kSuccess) return status;

    count(plan);
    if (isCaptured) {
      noteInGraph();
      return status;
    }
    launch_.point = process_.order.enqueue(launch_.stream,
                                           {.isKernel = true,
                                            .mayWait = kernel_.mayWait(),
                                            .readerLaunch = plan.readsTable ? launch_.number : 0});
    process_.launches.accepted(launch_);
    return status;
  }

  void addToGraph() {
    if (kernel_.whyUnchecked == nullptr && gatherParams()) {
      resolveRoots();  // Brings memory that we have not seen into the table.
      process_.launches.addUnnumbered(launch_);
    }
    count({.whyUnchecked = kernel_.whyUnchecked});
    noteInGraph();
  }

  [[nodiscard]] const Launch& launch() const { return launch_; }

 private:
  void noteInGraph() {
    if (kernel_.mayWait()) launcher_.graphsMayWait_ = true;
    // Code that began the capture unseen will launch the graph unseen.
    const uint64_t capture = launch_.stream.captureId;
    if (capture != 0 && launch_.isChecked && !process_.memory.isObserved() &&
        !process_.captures.knows(capture) && context_.table() != nullptr) {
      context_.table()->expectUnseenReaders();
    }
  }

  LaunchPlan choosePlan(Choice choice) {
    const Variant untouched = kernel_.untouched();
    if (kernel_.whyUnchecked != nullptr) return {untouched, false, kernel_.whyUnchecked};
    // What the kernel could not do without us must fail in the same way.
    if (threads_ == 0 || productOf(request_.shape.grid) == 0 || !fits(untouched) ||
        !gatherParams()) {
      return {untouched, untouched == Variant::Own, "the launch is beyond the kernel's limits"};
    }
    resolveRoots();
    const bool isFree = choice == Choice::AnyVariant;
    const auto fitsNow = [&](Variant variant) {
      return (isFree || variant == Variant::Own) && fits(variant);
    };
    const auto plan = [&] {
      const bool isProved =
          isFree && proofHolds(kernel_, request_.shape, params_.data(), roots_, process_.memory);
      return planLaunch(kernel_, roots_, isProved, shortcuts(), fitsNow);
    };
    const LaunchPlan first = plan();
    if (first.variant == Variant::Plain || confirmRoots()) return first;
    resolveRoots();
    return plan();
  }

  [[nodiscard]] Shortcuts shortcuts() const {
    const bool needsSlowPath = process_.options.uninit || !process_.options.origin || context_.provisions().hasSuppressions();
    return needsSlowPath ? Shortcuts::ProofOnly : Shortcuts::All;
  }

  [[nodiscard]] bool fits(Variant variant) const {
    const Kernel::Code& code = kernel_.code(variant);
    if (threads_ > code.attributes.maxThreadsPerBlock) return false;
    const Variant untouched = kernel_.untouched();
    if (variant == untouched) return !request_.isCooperative || blocks() <= capacityOf(variant);
    if (!request_.isCooperative && !kernel_.has(abi::kMayWait)) return true;
    // Blocks that wait for each other must be on the device together, if they were without checks.
    if (code.attributes.registers <= kernel_.code(untouched).attributes.registers) return true;
    const uint64_t capacity = capacityOf(variant);
    const uint64_t plainCapacity = capacityOf(untouched);
    // A green context has a part of the device. Other kernels that wait may need the other half.
    const bool hasRoom = launch_.stream.scope == context_.id() &&
                         blocks() <= (request_.isCooperative ? capacity : capacity / 2);
    return capacity >= plainCapacity || hasRoom || blocks() > plainCapacity;
  }

  [[nodiscard]] uint64_t blocks() const { return productOf(request_.shape.grid); }

  // How many blocks the device holds at once.
  [[nodiscard]] uint64_t capacityOf(Variant variant) const {
    return uint64_t{context_.properties().multiprocessors} *
           context_.device().occupancy(kernel_.code(variant).function,
                                       static_cast<uint32_t>(threads_),
                                       request_.shape.dynamicSharedBytes);
  }

  // False if the program passed fewer than the kernel takes.
  bool gatherParams() {
    params_.reserve(kernel_.params.size() + 1);
    for (const abi::ParamInfo& param : kernel_.params) {
      void* value = nullptr;
      if (request_.params != nullptr) {
        value = request_.params[params_.size()];
      } else if (uint64_t{param.offsetBytes} + param.sizeBytes <= request_.packedParams.size()) {
        value = request_.packedParams.data() + param.offsetBytes;
      }
      if (value == nullptr) return false;
      params_.push_back(value);
    }
    return true;
  }

  void resolveRoots() {
    const std::vector<abi::RootInfo>& infos = kernel_.facts->roots;
    roots_.clear();
    roots_.reserve(infos.size());
    for (const abi::RootInfo& info : infos) {
      uint64_t address = 0;
      std::memcpy(&address, static_cast<const std::byte*>(params_[info.param]) + info.offsetBytes,
                  sizeof address);
      if (roots_.size() < Launch::kKeptRoots) launch_.roots[roots_.size()] = address;
      Root& root = roots_.emplace_back(process_.memory.resolve(address, context_.properties()));
      root.isForeign =
          root.privateTo != 0 && !launcher_.contexts_.canReach(context_, root.privateTo);
    }
  }

  // Stale bounds could at worst hide a bug from the proof, but would make a check skip an access.
  bool confirmRoots() {
    const bool wasObserved = process_.memory.isObserved();
    process_.memory.checkObserver();
    if (process_.memory.isObserved()) return true;
    bool allHeld = !wasObserved;
    for (const Root& root : roots_) {
      if (root.isLive()) allHeld &= process_.memory.confirm(root.address);
    }
    return allHeld;
  }

  Status issueVariant(Variant variant, Issue issue) {
    if (variant == Variant::Own) return issueAsProgram(request_.kernel, nullptr, issue);
    const Function& function = kernel_.code(variant).function;
    if (variant == Variant::Plain) return issueFunction(function, nullptr, issue);

    static_assert(sizeof(abi::LaunchHeader) == sizeof(abi::Bounds));
    std::pmr::vector<abi::Bounds> extra(&arena_);
    extra.reserve(1 + roots_.size() + kernel_.windows.size());
    const abi::LaunchHeader header{
        abi::makeContext(kernel_.facts->info.kernelId, static_cast<uint32_t>(launch_.number)),
        context_.fastDirectory()};
    extra.push_back(std::bit_cast<abi::Bounds>(header));
    for (size_t i = 0; i < roots_.size(); ++i) {
      extra.push_back(boundsForDevice(roots_[i], kernel_.facts->roots[i]));
    }
    for (const abi::WindowInfo& info : kernel_.windows) {
      extra.push_back(std::bit_cast<abi::Bounds>(
          abi::windowOf(info, roots_[info.root].address, extra[1 + info.root])));
    }
    params_.resize(kernel_.params.size());
    params_.push_back(extra.data());
    return issueFunction(function, params_.data(), issue);
  }

  // Going round cudart wins back time that the checks took. Failures must still be cudart's, so
  // it is not done where a first try could spoil a capture, or where cudart may have shut down.
  Status issueFunction(const Function& function, void** params, Issue issue) {
    if (request_.isOrdinary && launch_.stream.captureId == 0 && !process_.isExiting &&
        context_.device().launchDirectly(function, request_.shape, request_.stream,
                                         params != nullptr ? params : request_.params)) {
      if (lastError_) lastError_->undoFailure();
      return kSuccess;
    }
    return issueAsProgram(function.handle(call_.api), params, issue);
  }

  // Only this can set the program's last error, so the commonest launch need not ask for that.
  Status issueAsProgram(const void* kernel, void** params, Issue issue) {
    if (lastError_) {
      lastError_->undoFailure();
    } else {
      lastError_.emplace(process_.backend, call_);
    }
    return issue(kernel, params);
  }

  // A launch that works without checks must work with them, if need be by going without.
  Status issueWithFallback(LaunchPlan& plan, Issue issue) {
    Status status = issueVariant(plan.variant, issue);
    // A launch allocates the kernel's stacks and heap.
    if (launcher_.allocator_.makeRoomAfter(status)) status = issueVariant(plan.variant, issue);
    if (status == kSuccess || isSticky(status) || launch_.stream.captureId != 0 ||
        plan.variant == kernel_.untouched()) {
      return status;
    }
    plan = {kernel_.untouched(), plan.readsTable, "CUDA refused to launch its checked variant"};
    launch_.isChecked = false;
    return issueVariant(plan.variant, issue);
  }

  void count(const LaunchPlan& plan) const {
    KernelFacts& facts = *kernel_.facts;
    if (plan.whyUnchecked == nullptr) {
      facts.checkedLaunches.fetch_add(1, std::memory_order_relaxed);
    } else {
      facts.uncheckedLaunches.fetch_add(1, std::memory_order_relaxed);
      facts.whyUnchecked.store(plan.whyUnchecked, std::memory_order_relaxed);
      // What the build or the options leave unchecked is no surprise.
      if (kernel_.whyUnchecked == nullptr && !facts.wasMentioned.exchange(true)) {
        process_.reporter.notice(shortName(demangle(facts.name)) + " ran unchecked, launched at " +
                                 process_.placeOf(launch_.stack) + ": " + plan.whyUnchecked);
      }
    }
  }

  Launcher& launcher_;
  Process& process_;
  const HostCall& call_;
  const LaunchRequest& request_;
  Context& context_;
  Kernel& kernel_;
  const uint64_t threads_;
  Launch launch_;
  std::optional<LastErrorGuard> lastError_;

  std::array<std::byte, 2048> buffer_;
  std::pmr::monotonic_buffer_resource arena_{buffer_.data(), buffer_.size(),
                                             std::pmr::new_delete_resource()};
  std::pmr::vector<void*> params_{std::pmr::polymorphic_allocator<void*>(&arena_)};
  std::pmr::vector<Root> roots_{&arena_};
};

Launcher::Launcher(Process& process, Contexts& contexts, Allocator& allocator, Waiter& waiter,
                   HangWatch& hangs)
    : process_(process),
      contexts_(contexts),
      allocator_(allocator),
      waiter_(waiter),
      hangs_(hangs) {}

Launcher::Found Launcher::findKernel(const HostCall& call, const void* handle) {
  if (Context* context = contexts_.current()) {
    if (Kernel* kernel = context->kernels().find(handle)) return {context, kernel};
    allocator_.makeRoomForCode(*context);
  }
  const LastErrorGuard lastError(process_.backend, call);
  const std::optional<FoundKernel> found =
      process_.backend.findKernel(handle, call.api, call.module());
  lastError.undoFailure();
  Context* context = contexts_.current();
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

Status Launcher::launchKnown(const HostCall& call, const LaunchRequest& request, Found found,
                             Issue issue) {
  Attempt attempt(*this, call, request, found);
  const Status status = attempt.run(issue);
  if (status == kSuccess) waiter_.afterLaunch(*found.context, attempt.launch().stream);
  return status;
}

Status Launcher::launch(const HostCall& call, const LaunchRequest& request, Issue issue) {
  const StreamContext entered(process_.backend, request.stream);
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
  if (status != kSuccess) reportFailure(call, request, found, status);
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
  const Launch launch{.stack = process_.stacks.capture(call.site), .shape = request.shape};
  Finding finding{.kind = Kind::InvalidLaunch,
                  .stack = process_.stacks.stack(launch.stack),
                  .kernel = name != nullptr ? demangle(name) : "",
                  .launch = process_.describe(launch),
                  .message = explainLaunchFailure(failed)};
  const std::string error = process_.backend.describeError(status, call.api, call.module());
  if (finding.message.empty()) finding.message = "CUDA refused the launch";
  finding.notes.push_back("the kernel did not run, and the launch gave " + error);
  process_.reportCall(finding);
}

void Launcher::reportUnconfigured(const HostCall& call) {
  process_.reportCall(
      {.kind = Kind::InvalidLaunch,
       .stack = process_.stackOf(call),
       .kernel = call.site->frame.function,
       .message = "the kernel was called like a function, without <<<grid, block>>>",
       .notes = {"the kernel did not run"}});
}

void Launcher::expectLaunch(const LaunchRequest& request) {
  const HostCall call{.api = Api::Driver};
  const StreamContext entered(process_.backend, request.stream);
  const Found found = findKernel(call, request.kernel);
  if (found.kernel == nullptr) return;
  const auto nothing = [](const void*, void**) { return kSuccess; };
  Attempt(*this, call, request, found).run(nothing, Attempt::Choice::OwnNameOnly);
}

void Launcher::addGraphNode(const HostCall& call, const LaunchRequest& request) {
  const Found found = findKernel(call, request.kernel);
  if (found.kernel != nullptr) Attempt(*this, call, request, found).addToGraph();
}

Status Launcher::launchGraph(const HostCall& call, const void* graph, StreamHandle stream,
                             FunctionRef<Status()> issue) {
  Launch launch{.stack = process_.stacks.capture(call.site),
                .stream = process_.backend.describeStream(stream)};
  const Status status = runGraph(graph, launch, graphsMayWait_, issue);
  const std::shared_ptr<Context> context = contexts_.find(launch.stream.context);
  if (status == kSuccess && context != nullptr) waiter_.afterLaunch(*context, launch.stream);
  return status;
}

void Launcher::expectGraph(const void* graph, StreamHandle stream) {
  Launch launch{.stream = process_.backend.describeStream(stream)};
  runGraph(graph, launch, /*mayWait=*/true, [] { return kSuccess; });
}

Status Launcher::runGraph(const void* graph, Launch& launch, bool mayWait,
                          FunctionRef<Status()> issue) {
  if (launch.stream.captureId != 0) return issue();
  launch.kernel = &process_.launches.graph();
  launch.isChecked = true;
  process_.memory.checkObserver();
  process_.memory.confirmLearned();
  process_.graphMemory.beforeLaunch(graph);
  process_.launches.add(launch);
  // Each node runs in the context that it was made in, whichever is current now.
  const auto all = contexts_.all();
  std::list<TableRead> tableReads;
  std::optional<HangWatch::Scope> watched;
  for (const std::shared_ptr<Context>& context : *all) {
    context->provisions().applyStackLimit();
    tableReads.emplace_back(contexts_, *context, launch, /*knowsItsNumber=*/false);
    if (context->id() == launch.stream.context) watched.emplace(hangs_, *context, launch);
  }
  if (const Status status = issue(); status != kSuccess) return status;
  // Only a call gives a new thread its context.
  if (launch.stream.id == 0) launch.stream = process_.backend.describeStream(launch.stream.handle);
  process_.order.assumeOrdered();  // Its nodes may wait for events.
  launch.point = process_.order.enqueue(
      launch.stream,
      {.isKernel = true, .mayWait = mayWait, .isGraph = true, .readerLaunch = launch.number});
  process_.launches.accepted(launch);
  process_.graphMemory.afterLaunch(graph, launch.stack);
  return kSuccess;
}

}  // namespace cudamem::core
