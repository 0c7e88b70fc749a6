#include "core/calls/graphs.h"

#include <list>

#include "core/state/table_read.h"

namespace cudamem::core {

void Graphs::define(const void* exec, const void* graph) {
  auto defined =
      std::make_shared<Graph>(Graph{GraphMemory::planFor(parts_.backend.describeGraph(graph))});
  const std::lock_guard lock(mutex_);
  graphs_[exec] = std::move(defined);
}

std::shared_ptr<const Graph> Graphs::find(const void* exec) const {
  const std::lock_guard lock(mutex_);
  const auto found = graphs_.find(exec);
  return found != graphs_.end() ? found->second : std::make_shared<Graph>();
}

Status Graphs::launch(const HostCall& call, const void* exec, StreamHandle stream,
                      FunctionRef<Status()> issue) {
  Launch launch{.stack = parts_.stacks.capture(call),
                .stream = parts_.backend.describeStream(stream)};
  if (launch.stream.captureId != 0) return issue();
  // We may not have seen the nodes of a graph that we only watch.
  const Status status =
      run(*find(exec), launch, launcher_.graphsMayWait() || !call.canBeAltered(), issue);
  const std::shared_ptr<ContextState> context = contexts_.find(launch.stream.context);
  if (status == kSuccess && context != nullptr) waiter_.afterLaunch(*context, launch.stream);
  return status;
}

Status Graphs::run(const Graph& graph, Launch& launch, bool mayWait, FunctionRef<Status()> issue) {
  launch.kernel = &parts_.launches.graph();
  launch.isChecked = true;
  parts_.memory.checkObserver();
  parts_.memory.confirmLearned();
  parts_.graphMemory.beforeLaunch(graph.memory, parts_.launches.count());
  parts_.launches.add(launch);

  // Each node runs in the context that it was made in, whichever is current now.
  const auto all = contexts_.all();
  std::list<TableRead> tableReads;
  std::optional<HangWatch::Scope> watched;
  for (const std::shared_ptr<ContextState>& context : *all) {
    context->provisions().applyStackLimit();
    tableReads.emplace_back(contexts_, *context, launch, /*knowsItsNumber=*/false);
    if (context->id() == launch.stream.context) watched.emplace(hangs_, *context, launch);
  }
  if (const Status status = issue(); status != kSuccess) return status;

  // Only a call gives a new thread its context.
  if (launch.stream.id == 0) launch.stream = parts_.backend.describeStream(launch.stream.handle);
  parts_.order.assumeOrdered();  // Its nodes may wait for events.
  launch.point = parts_.order.enqueue(
      launch.stream,
      {.isKernel = true, .mayWait = mayWait, .isGraph = true, .readerLaunch = launch.number});
  parts_.launches.accepted(launch);
  parts_.graphMemory.afterLaunch(graph.memory, launch.stack);
  return kSuccess;
}

}  // namespace cudamem::core
