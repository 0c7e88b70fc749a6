// An IR builder that knows how host code reaches the machine.
#pragma once

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/IRBuilder.h>

#include <deque>
#include <stdexcept>
#include <type_traits>

#include "cpu/machine/kernel_code.h"

namespace cudamem::cpu {

// Its text follows "cannot run".
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Whether a function is from the device library. Those never wait for another thread of the block.
inline bool isSanitizersOwn(const llvm::Function& function) {
  return function.getName().starts_with("__cudamem_");
}

// The places that an image's compiled code points to.
class PlaceTable {
 public:
  explicit PlaceTable(const llvm::Module& module);
  const Place* add(const llvm::DILocation* location, std::string what);

 private:
  llvm::StringSet<> systemFiles_;
  std::deque<Place> places_;
};

class Emitter : public llvm::IRBuilder<> {
 public:
  Emitter(llvm::LLVMContext& context, PlaceTable& places) : IRBuilder(context), places_(places) {}

  // Goes before the instruction, and takes its location for places.
  void moveTo(llvm::Instruction& instruction);

  // Calls a function of this library by its address. Operands are cast to its parameters' types.
  template <class Result, class... Params, class... Operands>
  llvm::CallInst* call(Result (*function)(Params...), Operands... operands) {
    auto* type = llvm::FunctionType::get(typeOf<Result>(), {typeOf<Params>()...}, false);
    return CreateCall(type, addressOf(reinterpret_cast<const void*>(function)),
                      {castBits(operand(operands), typeOf<Params>())...});
  }

  // The same for a builtin that may switch to another thread.
  template <class Function, class... Operands>
  llvm::CallInst* callScheduler(Function function, Operands... operands) {
    usesScheduler_ = true;
    return call(function, operands...);
  }
  [[nodiscard]] bool usesScheduler() const { return usesScheduler_; }

  llvm::Constant* addressOf(const void* pointer);
  const Place* place(std::string what) { return places_.add(location_, std::move(what)); }

  // Keeps the low bits, or extends them, whatever the two types are.
  llvm::Value* castBits(llvm::Value* value, llvm::Type* type, bool isSigned = false);
  llvm::Value* minimum(llvm::Value* value, uint64_t limit);
  llvm::AllocaInst* newVariable(llvm::Type* type);
  // Splits the block, so that what is emitted next runs only if `condition` holds. Returns the
  // point at which both paths meet.
  llvm::Instruction* beginIf(llvm::Value* condition);

  // Reads a field of the running thread's Registers.
  llvm::Value* readRegister(size_t offsetBytes, llvm::Type* type);
  [[nodiscard]] bool isRegistersCall(const llvm::CallBase& call);

 private:
  template <class T>
  llvm::Type* typeOf() {
    if constexpr (std::is_void_v<T>) {
      return getVoidTy();
    } else if constexpr (std::is_pointer_v<T>) {
      return getPtrTy();
    } else {
      static_assert(!std::is_floating_point_v<T> && sizeof(T) >= 4);
      return getIntNTy(8 * sizeof(T));
    }
  }

  template <class T>
  llvm::Value* operand(T value) {
    if constexpr (std::is_convertible_v<T, llvm::Value*>) {
      return value;
    } else if constexpr (std::is_pointer_v<T>) {
      return addressOf(value);
    } else {
      return getInt64(static_cast<uint64_t>(value));
    }
  }

  PlaceTable& places_;
  const llvm::DILocation* location_ = nullptr;
  bool usesScheduler_ = false;
};

}  // namespace cudamem::cpu
