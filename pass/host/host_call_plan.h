// Finds the host calls that the runtime has to know about. Changes nothing.
#pragma once

#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

#include <cstdint>
#include <vector>

#include "ir/source_frames.h"

namespace cudamem::pass {

inline constexpr llvm::StringLiteral kThunkPrefix = "__cudamem_thunk_";
inline constexpr llvm::StringLiteral kStubPrefix = "__device_stub__";
// Gives a kernel's stub what stood between <<< and >>>.
inline constexpr llvm::StringLiteral kPopConfiguration = "__cudaPopCallConfiguration";

struct TrackedCall {
  llvm::CallBase* call;
  uint32_t flags;  // abi::FrameFlag, but for what follows from the call's file.
};

struct FunctionCalls {
  llvm::Function* function;
  std::vector<TrackedCall> apiCalls;     // To a CUDA function.
  std::vector<TrackedCall> framedCalls;  // To something that can make such a call.
};

// Whether this declares a function of cudart, the driver or a CUDA library that returns a status.
bool isCudaFunction(const llvm::Function& function);

// Whether this is the host function that launches a kernel.
bool isLaunchStub(const llvm::Function& function);

// Whether a symbol belongs to cudart.
bool isCudartName(llvm::StringRef name);

// An entry for each function that has such calls, in the module's order.
std::vector<FunctionCalls> planHostCalls(llvm::Module& module, const SystemFolders& system);

}  // namespace cudamem::pass
