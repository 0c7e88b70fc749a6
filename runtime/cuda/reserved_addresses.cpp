#include "cuda/reserved_addresses.h"

#include <sys/mman.h>

#include <cerrno>

#include "cuda/arguments.h"
#include "support/align.h"

namespace cudamem::cuda {
namespace {

constexpr uint64_t kPageBytes = 2 * core::kMiB;

bool reserveFromSystem(uint64_t begin, uint64_t sizeBytes) {
  const int savedErrno = errno;
  void* got = mmap(fromAddress<void*>(begin), sizeBytes, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (got != MAP_FAILED && toAddress(got) != begin) munmap(got, sizeBytes);
  errno = savedErrno;
  return toAddress(got) == begin;
}

}  // namespace

// The driver keeps some free addresses for itself, and gives others back to the system. Either
// takes the address as a hint only.
std::optional<abi::AddressRange> ReservedAddresses::reserve(abi::AddressRange range) {
  range = {range.begin / kPageBytes * kPageBytes, core::alignUp(range.end, kPageBytes)};
  const uint64_t sizeBytes = range.end - range.begin;
  const RelaxedCapture relaxed(driver_);
  CUdeviceptr got = 0;
  if (driver_.cuMemAddressReserve(&got, sizeBytes, 0, range.begin, 0) == CUDA_SUCCESS) {
    if (got == range.begin) return range;
    driver_.cuMemAddressFree(got, sizeBytes);
  }
  if (!reserveFromSystem(range.begin, sizeBytes)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  fromSystem_.insert(range.begin);
  return range;
}

void ReservedAddresses::release(abi::AddressRange range) {
  const std::lock_guard lock(mutex_);
  if (fromSystem_.erase(range.begin) != 0) {
    munmap(fromAddress<void*>(range.begin), range.end - range.begin);
  } else {
    const RelaxedCapture relaxed(driver_);
    driver_.cuMemAddressFree(range.begin, range.end - range.begin);
  }
}

}  // namespace cudamem::cuda
