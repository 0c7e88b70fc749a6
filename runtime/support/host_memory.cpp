#include "support/host_memory.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>
#include <string_view>

namespace cudamem::core {
namespace {

abi::AddressRange findMapping(std::string_view name) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    abi::AddressRange range{};
    if (line.ends_with(name) && line.find('/') == std::string::npos &&
        std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64, &range.begin, &range.end) == 2) {
      return range;
    }
  }
  return {};
}

}  // namespace

HostMemory classifyAddress(uint64_t address) {
  const int savedErrno = errno;
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{reinterpret_cast<void*>(address), 1};
  HostMemory result = HostMemory::Unclear;
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1) {
    result = HostMemory::Readable;
  } else {
    const auto pageBytes = static_cast<uint64_t>(getpagesize());
    unsigned char isResident = 0;
    void* page = reinterpret_cast<void*>(address / pageBytes * pageBytes);
    if (mincore(page, 1, &isResident) != 0 && errno == ENOMEM) result = HostMemory::Unmapped;
  }
  errno = savedErrno;
  return result;
}

abi::AddressRange programHeap() { return findMapping("[heap]"); }
abi::AddressRange mainStack() { return findMapping("[stack]"); }

}  // namespace cudamem::core
