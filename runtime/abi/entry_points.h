// What instrumented host code calls, and the static data that it passes.
//
// The pass turns `r = cudaFoo(args)` into
//
//   f = __cudamem_call_begin(&site, cudaFoo);  r = f(args);  r = __cudamem_call_end(&site, r);
//
// so the runtime links to no cudart and works with the copy, shared or static, that the caller has.
#pragma once

#include <cstdint>

namespace cudamem::abi {

enum FrameFlag : uint32_t {
  kSystemFrame = 1 << 0,      // In a system or toolkit header, or a kernel's launch stub.
  kResultDiscarded = 1 << 1,  // The caller drops the result.
  kResultReturned = 1 << 2,   // The caller does nothing with it but return it.
};

struct HostFrame {
  const char* file;
  const char* function;
  uint32_t line;
  uint32_t column;
  uint32_t flags;
  uint32_t padding;
};

enum class SymbolKind : uint32_t { Kernel, Variable };

// Pairs a host stub or shadow variable with its name in device code.
struct HostSymbol {
  const void* host;
  const char* deviceName;
  uint64_t sizeBytes;
  SymbolKind kind;
  uint32_t padding;
};

// The cudart functions that the runtime calls for itself, through the module's own copy.
#define CUDAMEM_CUDART_HELPERS(X) \
  X(cudaGetKernel)                \
  X(cudaGetFuncBySymbol)          \
  X(cudaGetLastError)             \
  X(cudaPeekAtLastError)          \
  X(cudaGetDevice)                \
  X(cudaFree)                     \
  X(cudaGetSymbolAddress)         \
  X(cudaGetSymbolSize)            \
  X(cudaGetErrorName)             \
  X(cudaGetErrorString)

// One per translation unit.
struct HostModule {
  uint32_t version;  // kVersion. Always first.
  uint32_t symbolCount;
  const char* source;  // Always second.
  const HostSymbol* symbols;
  void* const* cudart;  // In CUDAMEM_CUDART_HELPERS' order; null if the unit does not use cudart.
  // The instrumented device module, or null: its bitcode's size as a uint64_t, then a zstd frame.
  const uint8_t* deviceIr;
  uint64_t deviceIrBytes;
  uint32_t architecture;   // Of that module: 90 for sm_90, or zero if it has only variables.
  uint32_t isRelocatable;  // It is to be linked with the binary's other such modules.
};

// In that bitcode, lists the DIFile of each system or toolkit header.
inline constexpr char kSystemFilesMetadata[] = "cudamem.system_files";

// One per call of a CUDA function. Writable.
struct CallSite {
  HostFrame frame;
  const char* api;  // The symbol as called: cudaMemcpy_ptds, cuMemAlloc_v2.
  const HostModule* module;
  void* cache;  // Starts as null; the runtime's to use.
  // For each of the first arguments that points into a host variable of known size: the bytes from
  // there to its end. Otherwise zero.
  uint32_t variableBytes[4];
};

}  // namespace cudamem::abi

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

// From a constructor that runs before the unit's own, and the matching destructor.
void __cudamem_register_module(const cudamem::abi::HostModule* module);
void __cudamem_unregister_module(const cudamem::abi::HostModule* module);

// Returns the function to call in place of `real`, which may be `real`.
void* __cudamem_call_begin(cudamem::abi::CallSite* site, void* real);
int __cudamem_call_end(cudamem::abi::CallSite* site, int result);

// Surround each call that can lead to a CUDA call within the unit, so that the runtime knows the
// stack without a symboliser. Push returns the depth before it, and pop goes back to that depth.
uint32_t __cudamem_frame_push(const cudamem::abi::HostFrame* frame);
void __cudamem_frame_pop(uint32_t depth);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
