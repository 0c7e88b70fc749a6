#include "core/kernels/launch_failure.h"

#include "support/align.h"
#include "support/format.h"

namespace cudamem::core {
namespace {

constexpr Status kInvalidDeviceFunction = 98;
constexpr Status kNoKernelImage = 209;
constexpr Status kUnsupportedPtx = 222;
constexpr char kAxes[] = "xyz";

using Size = std::array<uint32_t, 3>;

// "33x33", "1x1x70"
std::string spell(const Size& size) {
  std::string text = std::to_string(size[0]);
  if (size[1] != 1 || size[2] != 1) text += "x" + std::to_string(size[1]);
  if (size[2] != 1) text += "x" + std::to_string(size[2]);
  return text;
}

std::string explainShape(const FailedLaunch& launch) {
  const auto& [grid, block, sharedBytes] = launch.shape;
  if (productOf(grid) == 0) {
    return fmt::format("grid of {} blocks is empty: skip the launch when there is no work",
                       spell(grid));
  }
  if (productOf(block) == 0) {
    return fmt::format("block of {} threads is empty: each dimension must be at least 1",
                       spell(block));
  }
  if (productOf(block) > launch.device.maxThreadsPerBlock) {
    const std::string total =
        block[0] == productOf(block) ? "" : fmt::format(" = {}", productOf(block));
    return fmt::format(
        "block of {}{} threads; this device allows {}: use smaller blocks and more of them",
        spell(block), total, launch.device.maxThreadsPerBlock);
  }
  for (size_t axis = 0; axis < 3; ++axis) {
    if (block[axis] > launch.device.maxBlock[axis]) {
      return fmt::format("blockDim.{} is {}; this device allows {}: put the long side on x",
                         kAxes[axis], block[axis], launch.device.maxBlock[axis]);
    }
    if (grid[axis] > launch.device.maxGrid[axis]) {
      const std::string advice =
          axis == 0 ? fmt::format("as a signed number it is {}", static_cast<int32_t>(grid[0]))
                    : fmt::format("put it on x, which allows {}, or loop in the kernel",
                                  launch.device.maxGrid[0]);
      return fmt::format("gridDim.{} is {}; this device allows {}: {}", kAxes[axis], grid[axis],
                         launch.device.maxGrid[axis], advice);
    }
  }
  return "";
}

std::string explainThreads(const FailedLaunch& launch) {
  const uint64_t threads = productOf(launch.shape.block);
  const FunctionAttributes& kernel = *launch.kernel;
  if (launch.launchBounds != 0 && threads > launch.launchBounds) {
    return fmt::format(
        "block of {} threads exceeds the kernel's __launch_bounds__({}): use at most "
        "{} threads, or raise the bound",
        threads, launch.launchBounds, launch.launchBounds);
  }
  if (threads <= kernel.maxThreadsPerBlock) return "";
  // Each thread gets a multiple of 8 registers, and each block a multiple of 4 warps' worth.
  const bool isPlain = kernel.registers * threads > launch.device.registersPerBlock;
  const uint64_t rounded = alignUp(kernel.registers, 8) * alignUp(threads, 128);
  if (rounded <= launch.device.registersPerBlock) {
    return fmt::format("block of {} threads; this kernel allows {}", threads,
                       kernel.maxThreadsPerBlock);
  }
  return fmt::format(
      "{} registers x {} threads{} exceeds {}: use at most {} threads, or __launch_bounds__",
      kernel.registers, threads, isPlain ? "" : fmt::format(", rounded up to {},", rounded),
      launch.device.registersPerBlock, kernel.maxThreadsPerBlock);
}

std::string explainSharedMemory(const FailedLaunch& launch) {
  const FunctionAttributes& kernel = *launch.kernel;
  const uint64_t dynamicBytes = launch.shape.dynamicSharedBytes;
  if (dynamicBytes <= kernel.maxDynamicSharedBytes) return "";
  const uint64_t totalBytes = dynamicBytes + kernel.staticSharedBytes;
  const std::string amount = kernel.staticSharedBytes == 0
                                 ? fmt::format("{} bytes of dynamic shared memory", dynamicBytes)
                                 : fmt::format("{} static + {} dynamic = {} bytes of shared memory",
                                               kernel.staticSharedBytes, dynamicBytes, totalBytes);
  if (totalBytes > launch.device.sharedBytesWithOptIn) {
    return fmt::format("{}; this device allows {} at most: use a smaller tile", amount,
                       launch.device.sharedBytesWithOptIn);
  }
  return fmt::format(
      "{}; the kernel's limit is {}: first call cudaFuncSetAttribute(kernel, "
      "cudaFuncAttributeMaxDynamicSharedMemorySize, {}); this device allows up to {}",
      amount, kernel.maxDynamicSharedBytes + kernel.staticSharedBytes, dynamicBytes,
      launch.device.sharedBytesWithOptIn);
}

std::string explainCooperative(const FailedLaunch& launch) {
  if (!launch.cooperativeBlocksPerMultiprocessor) return "";
  const uint64_t each = *launch.cooperativeBlocksPerMultiprocessor;
  const uint64_t limit = each * launch.device.multiprocessors;
  if (productOf(launch.shape.grid) <= limit) return "";
  return fmt::format(
      "cooperative grid of {} blocks; only {} can run at once ({} on each of {} "
      "multiprocessors): use at most {} blocks, and loop in the kernel",
      productOf(launch.shape.grid), limit, each, launch.device.multiprocessors, limit);
}

}  // namespace

uint64_t productOf(const Size& size) {
  uint64_t result = uint64_t{size[0]} * size[1];
  return __builtin_mul_overflow(result, size[2], &result) ? ~uint64_t{0} : result;
}

std::string explainLaunchFailure(const FailedLaunch& launch) {
  const uint32_t arch = launch.device.computeCapability;
  if (launch.status == kNoKernelImage ||
      (launch.status == kInvalidDeviceFunction && !launch.kernel)) {
    return fmt::format(
        "the program has no code of this kernel for this GPU, which is sm_{0}: "
        "compile with --cuda-gpu-arch=sm_{0}",
        arch);
  }
  if (launch.status == kUnsupportedPtx) {
    return fmt::format(
        "the driver is too old for the program's PTX: update it, or compile with "
        "--cuda-gpu-arch=sm_{}",
        arch);
  }
  if (launch.status == kInvalidHandle) {
    return launch.kernel ? "the stream is destroyed, or belongs to another device"
                         : "CUDA does not know the kernel: clang registers a file's kernels only "
                           "after its static constructors have run, so launch it later";
  }
  std::string text = explainShape(launch);
  for (const auto explain : {explainThreads, explainSharedMemory, explainCooperative}) {
    if (text.empty() && launch.kernel) text = explain(launch);
  }
  return text;
}

}  // namespace cudamem::core
