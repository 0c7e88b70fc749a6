// The kernels that have been launched, and the most recent launches.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abi/image.h"
#include "core/stacks/call_stack.h"
#include "core/streams/stream_order.h"
#include "proof/proof.h"
#include "support/function_ref.h"

namespace cudamem::core {

// What stays true of a kernel in every context. Lives as long as the log.
struct KernelFacts {
  std::string name;        // Mangled.
  abi::KernelInfo info{};  // All zero for a kernel that was not compiled by us.
  std::vector<abi::RootInfo> roots;

  std::atomic<uint64_t> checkedLaunches = 0;
  std::atomic<uint64_t> uncheckedLaunches = 0;
  std::atomic<const char*> whyUnchecked = "";
  std::atomic<bool> wasMentioned = false;      // As having fallen back to running unchecked.
  std::atomic<uint8_t> variantsMentioned = 0;  // A bit for each that `verbosity` has named.
  std::atomic<bool> isSelected = false;        // By the option `kernels`, or for want of it.
  std::atomic<bool> isPassedOver = false;      // That option alone may keep it from being checked.
};

struct Launch {
  static constexpr size_t kKeptRoots = 12;

  uint64_t number = 0;  // Counts from one. Zero for a graph's node.
  const KernelFacts* kernel = nullptr;
  StackId stack = 0;
  bool isChecked = false;
  proof::LaunchShape shape{};
  StreamInfo stream;
  StreamPoint point;  // Its tick is zero until CUDA has accepted the launch.
  std::array<uint64_t, kKeptRoots> roots{};
};

// Thread-safe. Launches on different threads share no lock.
class LaunchLog {
 public:
  static constexpr size_t kCapacity = 4096;

  LaunchLog();

  KernelFacts& addKernel(const std::string& name, const abi::KernelInfo& info,
                         std::span<const abi::RootInfo> roots);
  // Stands for the kernel in the launch of a whole graph.
  [[nodiscard]] const KernelFacts& graph() const { return graph_; }
  void forEachKernel(FunctionRef<void(const KernelFacts&)> visit) const;

  // Numbers the launch. Call it first, since the kernel's records may arrive at once.
  void add(Launch& launch);
  void accepted(const Launch& launch);
  // For a launch or graph node whose records will carry no number.
  void addUnnumbered(const Launch& launch);

  [[nodiscard]] uint64_t count() const { return count_.load(std::memory_order_relaxed); }
  // The launch that made a record: by its number, or the newest of that kernel and shape.
  [[nodiscard]] std::optional<Launch> find(abi::LaunchTag tag, const Dim3& grid,
                                           const Dim3& block) const;
  // Visits up to `limit` launches, newest first, while `visit` returns true.
  void forEachRecent(size_t limit, FunctionRef<bool(const Launch&)> visit) const;

 private:
  struct Slot {
    mutable std::mutex mutex;
    Launch launch;
  };

  [[nodiscard]] Launch read(uint64_t number) const;

  const KernelFacts graph_{.name = "a graph"};
  std::atomic<uint64_t> count_ = 0;
  std::unique_ptr<Slot[]> slots_;

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, uint64_t>, KernelFacts> kernels_;
  std::map<uint32_t, std::vector<Launch>> unnumbered_;  // By kernel id, oldest first.
};

}  // namespace cudamem::core
