// Carries the checked device module from the device compile to the host compile, which embeds it
// for the CPU backend. The two meet in the scratch folder.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/MemoryBuffer.h>

#include <cstdint>
#include <memory>

#include "host/host_options.h"

namespace cudamem::pass {

struct DeviceIr {
  std::unique_ptr<llvm::MemoryBuffer> bitcode;  // Compressed. Null if there is none.
  uint32_t architecture = 0;                    // 90 for sm_90.
  bool isRelocatable = false;
};

// As the CPU backend reads it.
void writeDeviceIr(const llvm::Module& deviceModule, const SystemFolders& system,
                   llvm::raw_ostream& out);

// Does nothing without the folder.
void exportDeviceIr(const llvm::Module& deviceModule, const HostOptions& options);

// Takes what was exported for the same source. Of several architectures it picks the oldest, whose
// instructions the CPU backend is likeliest to know.
DeviceIr importDeviceIr(const llvm::Module& hostModule, const HostOptions& options);

}  // namespace cudamem::pass
