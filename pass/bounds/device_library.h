// Links the device library into a module, and calls it.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <cstdint>

namespace cudamem::pass {

// See runtime/device/library.cu for what each does.
enum class LibraryFunction : uint8_t {
  Directory,
  Find,
  Lookup,
  Narrow,
  Expire,
  Leave,
  Watches,
  Poison,
  Watch,
  Map,
  Stamp,
  ExitSign,
  Peek,
  JudgeExit,
  Report,
  Judge,
  JudgeTile,
  TileBytes,
  HasBadTextures,
  JudgeTexture,
  Trap,
  Descend,
  Malloc,
  Free
};

// Adds the library's functions, privately, and the image's state symbol.
void linkDeviceLibrary(llvm::Module& module, uint64_t moduleId);

llvm::CallInst* callLibrary(llvm::IRBuilderBase& builder, LibraryFunction which,
                            llvm::ArrayRef<llvm::Value*> arguments);
// Whether the module has a call to it so far.
bool callsLibrary(const llvm::Module& module, LibraryFunction which);
bool isLibraryCall(const llvm::CallBase& call);
bool isCallTo(const llvm::Value& value, LibraryFunction which);

enum class HotFunctions : uint8_t { Inline, Call };

// Removes what is not called.
void finishDeviceLibrary(llvm::Module& module, HotFunctions hot);

// Has the function call copies of the library's functions, whose addresses are never taken.
void callDirectCopies(llvm::Function& caller);

// Makes the other calls that return to a kernel's hot path indirect. ptxas allocates the registers
// of a direct callee together with its caller's, and under a cap it spills the caller's. An
// indirect one follows the calling convention, and saves what it uses by itself.
void isolateSlowCalls(llvm::Module& module);

}  // namespace cudamem::pass
