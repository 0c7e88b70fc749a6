// What kind of function this is, and what its attributes promise.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Function.h>

#include <cstdint>

namespace cudamem::pass {

// On a struct parameter that the back end must not copy to local memory.
inline constexpr char kGridConstant[] = "nvvm.grid_constant";

// On an integer parameter that the front end knows as a pointer to elements of one type.
inline constexpr char kTypedPointerAttribute[] = "cudamem-typed-pointer";

bool isKernel(const llvm::Function& function);

// Whether nothing can write to a kernel's by-value parameter, so that loads from it give what the
// launch passed.
bool isConstantParameter(const llvm::Argument& parameter);

// Whether `matches` accepts a use of `start`, or of an address that steps and narrowings make of
// it.
bool anyUseOfAddress(const llvm::Value& start, llvm::function_ref<bool(const llvm::User*)> isStep,
                     llvm::function_ref<bool(const llvm::Use&)> matches);

// By disable_sanitizer_instrumentation.
bool isExempt(const llvm::Function& function);

// The most threads in a block that the kernel declares, or zero.
uint32_t launchBoundOf(const llvm::Function& kernel);

// `root`, and then the functions with bodies that direct calls lead to from it, by way of those
// that `follows` accepts if it is given.
llvm::SetVector<llvm::Function*> reachedFrom(
    llvm::Function& root, llvm::function_ref<bool(const llvm::Function&)> follows = nullptr);

}  // namespace cudamem::pass
