// Emits the static data of abi/entry_points.h: frames, call sites and the HostModule.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

#include <cstdint>
#include <vector>

#include "abi/entry_points.h"
#include "host/host_device_ir.h"
#include "ir/source_frames.h"

namespace cudamem::pass {

inline constexpr llvm::StringLiteral kHostModuleName = "__cudamem_host_module";

struct DeviceSymbol {
  llvm::Constant* host;
  llvm::StringRef deviceName;
  uint64_t sizeBytes;
  abi::SymbolKind kind;
};

// The kernels and variables that the module registers with cudart, directly or, with -fgpu-rdc,
// through the linker.
std::vector<DeviceSymbol> findDeviceSymbols(llvm::Module& module);

class HostTables {
 public:
  // Defines the HostModule, and the constructor and destructor that register it.
  HostTables(llvm::Module& module, llvm::ArrayRef<DeviceSymbol> symbols, const DeviceIr& deviceIr,
             const SystemFolders& system);

  // The address of a HostFrame or a CallSite that describes `call`.
  llvm::Constant* frameFor(const llvm::CallBase& call, uint32_t flags);
  llvm::Constant* siteFor(const llvm::CallBase& call, llvm::StringRef api, uint32_t flags);

 private:
  llvm::Constant* frameValue(const llvm::CallBase& call, uint32_t flags);
  llvm::Constant* symbolTable(llvm::ArrayRef<DeviceSymbol> symbols);
  llvm::Constant* cudartTable();
  llvm::Constant* embed(llvm::StringRef bitcode);
  llvm::Function* callWithModule(llvm::StringRef entryPoint, llvm::StringRef name);
  llvm::GlobalVariable* define(llvm::Constant* value, llvm::StringRef name);
  llvm::Constant* string(llvm::StringRef text);
  llvm::Constant* int32(uint32_t value);
  llvm::Constant* int64(uint64_t value);

  llvm::Module& module_;
  const SystemFolders& system_;
  llvm::PointerType* pointer_;
  llvm::Constant* null_;
  llvm::StringMap<llvm::Constant*> strings_;
  llvm::GlobalVariable* hostModule_;
};

}  // namespace cudamem::pass
