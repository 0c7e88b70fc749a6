// Device code as the CPU backend loads it. No LLVM type shows here.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abi/entry_points.h"
#include "abi/image.h"
#include "cpu/machine/kernel_code.h"

namespace cudamem::cpu {

class Image;

struct Kernel {
  Image* image;
  std::string name;  // Mangled.
  std::vector<abi::ParamInfo> params;
  uint32_t architecture;
  uint32_t maxThreads;
  uint32_t staticSharedBytes;
  std::optional<core::Dim3> clusterDim;  // If the kernel declares one.
  std::atomic<uint32_t> maxDynamicSharedBytes;
  std::atomic<const KernelCode*> code;  // Null until Image::compile.
};

// Thread-safe. What cannot be loaded or compiled stops the program with a message. Compiled code
// points into its image, which must therefore outlive every launch.
class Image {
 public:
  // Links the modules' device code, and gives its variables storage and their initial values.
  explicit Image(std::span<const abi::HostModule* const> modules);
  ~Image();

  // Null if there is no such kernel. It is not compiled yet.
  Kernel* findKernel(const std::string& name);
  std::vector<std::string> kernelNames();
  std::optional<abi::AddressRange> findVariable(const std::string& name);
  const KernelCode& compile(Kernel& kernel);

  // Takes variables and kernel attributes back to their first values.
  void reset();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace cudamem::cpu
