// Takes ranges of free addresses, so that the driver does not hand them out.
#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "abi/records.h"
#include "cuda/driver.h"

namespace cudamem::cuda {

// Thread-safe. See core::Backend::reserveAddresses.
class ReservedAddresses {
 public:
  explicit ReservedAddresses(const Driver& driver) : driver_(driver) {}

  std::optional<abi::AddressRange> reserve(abi::AddressRange range);
  void release(abi::AddressRange range);

 private:
  const Driver& driver_;
  std::mutex mutex_;
  std::set<uint64_t> fromSystem_;  // Where those begin that the driver did not give.
};

}  // namespace cudamem::cuda
