// What compiled device code and the machine that runs it agree on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "report/finding.h"

namespace cudamem::cpu {

inline constexpr uint32_t kWarpLanes = 32;
inline constexpr uint32_t kMaxBlockThreads = 1024;
inline constexpr uint32_t kMultiprocessors = 8;
inline constexpr uint32_t kBlocksPerMultiprocessor = 32;
inline constexpr uint32_t kThreadsPerMultiprocessor = 2048;

// The special registers of the thread that is running.
struct Registers {
  core::Dim3 thread;
  core::Dim3 blockDim;
  core::Dim3 block;
  core::Dim3 gridDim;
  uint32_t dynamicSharedBytes;
  uint32_t totalSharedBytes;
  uint64_t sharedBase;
  uint64_t gridId;
  uint64_t gridWorkspace;  // For the barrier of a cooperative launch, or zero.
  core::Dim3 clusterDim;   // All ones without clusters.
  uint32_t clusterRank;
  uint64_t clusterBase;  // The shared window of rank 0. The others follow it.
  uint64_t isExplicitCluster;
};

// An instruction in the source, for messages.
struct Place {
  core::Stack stack;
  std::string what;
  uint32_t order;  // Grows along the code.
};

struct KernelCode {
  void (*entry)(const std::byte* params, Registers* registers) = nullptr;
  // If the kernel's threads never wait for each other, one call runs them from the current one to
  // the end of its row. If not, it runs one thread.
  bool runsRows = false;
  uint64_t variablesBytes = 0;  // On the stack, short of recursion.
  uint32_t staticSharedBytes = 0;
  std::string name;  // Demangled.
};

}  // namespace cudamem::cpu
