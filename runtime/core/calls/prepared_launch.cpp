#include "core/calls/prepared_launch.h"

#include <bit>
#include <cstring>

#include "core/kernels/launch_failure.h"

namespace cudamem::core {
namespace {

using Subject = LaunchPlanner::Subject;

bool isFree(Choice choice) { return choice == Choice::AnyVariant || choice == Choice::AnyForNode; }

// How many blocks the device holds at once.
uint64_t capacityOf(const Subject& subject, Variant variant) {
  const proof::LaunchShape& shape = subject.request.shape;
  return uint64_t{subject.context.properties().multiprocessors} *
         subject.context.device().occupancy(subject.kernel.code(variant).function,
                                            static_cast<uint32_t>(productOf(shape.block)),
                                            shape.dynamicSharedBytes);
}

bool fits(const Subject& subject, Variant variant) {
  const auto& [context, kernel, request, stream] = subject;
  const FunctionAttributes& attributes = kernel.code(variant).attributes;
  if (productOf(request.shape.block) > attributes.maxThreadsPerBlock) return false;
  if (!request.isCooperative && !kernel.has(abi::kMayWait)) return true;
  const uint64_t blocks = productOf(request.shape.grid);
  const Variant untouched = kernel.untouched();
  if (variant == untouched) return !request.isCooperative || blocks <= capacityOf(subject, variant);
  // Blocks that wait for each other must be on the device together, if they were without checks.
  if (attributes.registers <= kernel.code(untouched).attributes.registers) return true;
  const uint64_t capacity = capacityOf(subject, variant);
  const uint64_t plainCapacity = capacityOf(subject, untouched);
  // A green context has a part of the device. Other kernels that wait may need the other half.
  const bool hasRoom =
      stream.scope == context.id() && blocks <= (request.isCooperative ? capacity : capacity / 2);
  return capacity >= plainCapacity || hasRoom || blocks > plainCapacity;
}

// False if the program passed fewer than the kernel takes.
bool gatherParams(const Subject& subject, PreparedLaunch& prepared) {
  const LaunchRequest& request = subject.request;
  for (const abi::ParamInfo& param : subject.kernel.params) {
    void* value = nullptr;
    if (request.params != nullptr) {
      value = request.params[prepared.params.size()];
    } else if (uint64_t{param.offsetBytes} + param.sizeBytes <= request.packedParams.size()) {
      value = request.packedParams.data() + param.offsetBytes;
    }
    if (value == nullptr) return false;
    prepared.params.push_back(value);
  }
  return true;
}

}  // namespace

void** PreparedLaunch::paramsWithBounds(const Kernel& kernel, abi::LaunchHeader header) {
  added_ = {std::bit_cast<abi::Bounds>(header)};
  for (size_t i = 0; i < roots.size(); ++i) {
    added_.push_back(boundsForDevice(roots[i], kernel.facts->roots[i]));
  }
  for (const abi::WindowInfo& info : kernel.windows) {
    added_.push_back(std::bit_cast<abi::Bounds>(
        abi::windowOf(info, roots[info.root].address, added_[1 + info.root])));
  }
  params.resize(kernel.params.size());
  params.push_back(added_.data());
  return params.data();
}

PreparedLaunch LaunchPlanner::prepare(const Subject& subject, Choice choice) const {
  Kernel& kernel = subject.kernel;
  const proof::LaunchShape& shape = subject.request.shape;
  const Viewer viewer = choice == Choice::AnyForNode ? Viewer::Graph : Viewer::Launch;
  PreparedLaunch prepared;
  LaunchPlan& plan = prepared.plan;
  plan = {kernel.untouched(), false, kernel.whyUnchecked};
  if (kernel.isClosed) gatherParams(subject, prepared);
  if (plan.whyUnchecked != nullptr) return prepared;
  // What the kernel could not do without us must fail in the same way.
  if (productOf(shape.block) == 0 || productOf(shape.grid) == 0 || !fits(subject, plan.variant) ||
      !gatherParams(subject, prepared)) {
    plan.whyUnchecked = "the launch is beyond the kernel's limits";
    return prepared;
  }
  // A node is not planned afresh when a texture goes bad.
  const bool mayBeProved = !kernel.has(abi::kUsesTextures) ||
                           (!subject.context.textures().refresh() && choice == Choice::AnyVariant);
  // A proof says nothing of what has been written.
  const bool isWatched = options_.uninit && kernel.has(abi::kWatchesShared);
  const auto choose = [&] {
    resolveRoots(subject, viewer, prepared);
    const std::span roots(prepared.roots.data(), prepared.roots.size());
    const ProofInput input{kernel, shape, prepared.params.data(), viewer};
    if (isFree(choice)) settleSeams(input, roots);
    const bool isProved =
        isFree(choice) && mayBeProved && !isWatched && proofHolds(input, roots, memory_);
    plan = planLaunch(kernel, roots, isProved, shortcutsIn(subject.context),
                      [&](Variant variant) { return canRun(subject, variant, choice); });
    return roots;
  };
  if (const auto roots = choose(); plan.variant != Variant::Plain && !confirm(roots)) choose();
  // Kernels that it launches are SelfContained, and a fault may lie in another mapping.
  plan.readsTable |= kernel.has(abi::kLaunchesKernels) ||
                     (plan.variant != Variant::Plain && memory_.map().hasMappings());
  return prepared;
}

bool LaunchPlanner::canRun(const Subject& subject, Variant variant, Choice choice) const {
  const Kernel& kernel = subject.kernel;
  if (!isFree(choice) && variant != Variant::SelfContained) return false;
  if ((kernel.facts->info.flags & abi::infoOf(variant).flag) == 0) return false;
  if (choice == Choice::Described && kernel.isRewritten()) return true;
  if (!kernel.isAtHand(variant) && !waiter_.canLoadCode(subject.context)) return false;
  return kernel.has(variant) && (choice != Choice::OriginalOnly || kernel.isOriginal(variant)) &&
         fits(subject, variant);
}

Shortcuts LaunchPlanner::shortcutsIn(ContextState& context) const {
  const bool needsSlowPath =
      options_.uninit || !options_.origin || context.provisions().hasSuppressions();
  return needsSlowPath ? Shortcuts::ProofOnly : Shortcuts::All;
}

void LaunchPlanner::resolveRoots(const Subject& subject, Viewer viewer,
                                 PreparedLaunch& prepared) const {
  const LaunchRequest& request = subject.request;
  prepared.roots.clear();
  for (const abi::RootInfo& info : subject.kernel.facts->roots) {
    uint64_t address = 0;
    std::memcpy(&address,
                static_cast<const std::byte*>(prepared.params[info.param]) + info.offsetBytes,
                sizeof address);
    Root& root = prepared.roots.emplace_back(
        request.frees != nullptr && request.frees->isFreedAt(request.node, address)
            ? Root{.address = address, .bounds = abi::rootBounds(address, abi::RootState::Freed)}
            : memory_.resolve(address, subject.context.properties(), viewer));
    root.isForeign = root.privateTo != 0 && !contexts_.canReach(subject.context, root.privateTo);
  }
}

// Stale bounds could at worst hide a bug from the proof, but would make a check skip an access.
bool LaunchPlanner::confirm(std::span<const Root> roots) const {
  const bool wasObserved = memory_.isObserved();
  memory_.checkObserver();
  if (memory_.isObserved()) return true;
  bool allHeld = !wasObserved;
  for (const Root& root : roots) {
    if (root.isLive()) allHeld &= memory_.confirm(root.address);
  }
  return allHeld;
}

}  // namespace cudamem::core
