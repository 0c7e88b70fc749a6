// Finds the device code behind a host stub or a variable's host shadow.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "abi/entry_points.h"
#include "cpu/jit/image.h"

namespace cudamem::cpu {

// Thread-safe. A unit's image is loaded when it is first needed, and is never freed.
class Modules {
 public:
  void add(const abi::HostModule& module);
  void remove(const abi::HostModule& module);

  // For a stub or a Kernel's own address. Null if it is neither.
  Kernel* kernel(const void* handle);
  Kernel* kernelNamed(Image& image, const std::string& name);
  std::optional<abi::AddressRange> variable(const void* shadow);

  // The newest that a unit was compiled for: 90 for sm_90. The device claims to be that one.
  uint32_t architecture();
  void resetImages();

 private:
  struct Symbol {
    const abi::HostModule* module;
    const abi::HostSymbol* symbol;
  };

  Image& imageOf(const abi::HostModule& module);
  Kernel* remember(Kernel* kernel);

  std::mutex mutex_;
  std::vector<const abi::HostModule*> modules_;
  std::multimap<const void*, Symbol> symbols_;  // A template's stub may be in several units.
  std::map<const abi::HostModule*, Image*> images_;
  std::map<const void*, Kernel*> kernels_;
};

}  // namespace cudamem::cpu
