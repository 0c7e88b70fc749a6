#include "core/kernels/launch_log.h"

#include <algorithm>

namespace cudamem::core {
namespace {

constexpr size_t kShapesPerKernel = 16;

bool hasShape(const Launch& launch, const Dim3& grid, const Dim3& block) {
  return launch.shape.grid == grid && launch.shape.block == block;
}

}  // namespace

LaunchLog::LaunchLog() : slots_(std::make_unique<Slot[]>(kCapacity)) {}

KernelFacts& LaunchLog::addKernel(const std::string& name, const abi::KernelInfo& info,
                                  std::span<const abi::RootInfo> roots) {
  const std::lock_guard lock(mutex_);
  const auto [entry, isNew] = kernels_.try_emplace({name, info.moduleId});
  KernelFacts& facts = entry->second;
  if (isNew) {
    facts.name = name;
    facts.info = info;
    facts.roots.assign(roots.begin(), roots.end());
  }
  return facts;
}

void LaunchLog::forEachKernel(FunctionRef<void(const KernelFacts&)> visit) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, facts] : kernels_) visit(facts);
}

void LaunchLog::add(Launch& launch) {
  launch.number = count_.fetch_add(1, std::memory_order_relaxed) + 1;
  Slot& slot = slots_[launch.number % kCapacity];
  const std::lock_guard lock(slot.mutex);
  slot.launch = launch;
}

void LaunchLog::accepted(const Launch& launch) {
  Slot& slot = slots_[launch.number % kCapacity];
  const std::lock_guard lock(slot.mutex);
  if (slot.launch.number != launch.number) return;
  slot.launch.point = launch.point;
  slot.launch.isChecked = launch.isChecked;
}

void LaunchLog::addUnnumbered(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  std::vector<Launch>& launches = unnumbered_[launch.kernel->info.kernelId];
  std::erase_if(launches, [&](const Launch& earlier) {
    return hasShape(earlier, launch.shape.grid, launch.shape.block);
  });
  if (launches.size() == kShapesPerKernel) launches.erase(launches.begin());
  launches.push_back(launch);
}

Launch LaunchLog::read(uint64_t number) const {
  const Slot& slot = slots_[number % kCapacity];
  const std::lock_guard lock(slot.mutex);
  return slot.launch;
}

std::optional<Launch> LaunchLog::find(abi::LaunchTag tag, const Dim3& grid,
                                      const Dim3& block) const {
  if (const uint32_t number = abi::launchOf(tag); number != 0) {
    const Launch launch = read(number);
    return static_cast<uint32_t>(launch.number) == number ? std::optional(launch) : std::nullopt;
  }

  const uint32_t kernelId = abi::kernelOf(tag);
  std::optional<Launch> found;
  if (kernelId == 0) {
    // A function that was called through a pointer knows only the shape.
    forEachRecent(kCapacity, [&](const Launch& launch) {
      if (launch.isChecked && hasShape(launch, grid, block)) found = launch;
      return !found;
    });
    return found;
  }
  const std::lock_guard lock(mutex_);
  const auto launches = unnumbered_.find(kernelId);
  if (launches == unnumbered_.end()) return found;
  for (const Launch& launch : launches->second) {
    if (hasShape(launch, grid, block)) found = launch;
  }
  return found;
}

void LaunchLog::forEachRecent(size_t limit, FunctionRef<bool(const Launch&)> visit) const {
  const uint64_t newest = count();
  for (uint64_t age = 0; age < std::min<uint64_t>({limit, kCapacity, newest}); ++age) {
    const Launch launch = read(newest - age);
    if (launch.number == newest - age && launch.kernel != nullptr && !visit(launch)) return;
  }
}

}  // namespace cudamem::core
