// Inlines, for the checked variants, the calls that the program's compiler left.
//
// A checked callee takes three more words for each pointer, has no launch proof, and saves
// registers for slow calls that never run. As part of its kernel it needs none of that. Plain keeps
// its calls, since it stands for the program's own code.
//
//   k() { float t[8]; f(t); }   f(p) { p[3] = 0; }   ->   k() { float t[8]; t[3] = 0; }   no check
#pragma once

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/Instructions.h>

namespace cudamem::pass {

// For a module that the optimiser is done with. It has functions of ours while this lives.
class CallInliner {
 public:
  CallInliner() = default;
  ~CallInliner();
  CallInliner(const CallInliner&) = delete;
  CallInliner& operator=(const CallInliner&) = delete;

  // Returns a copy of the kernel as it was, or null if it still is. What was proved of the kernel
  // and of its callees no longer holds.
  llvm::Function* inlineIntoKernel(llvm::Function& kernel);

 private:
  struct Size {
    size_t instructions = 0;
    size_t accesses = 0;
  };
  struct Copy {
    llvm::Function* function = nullptr;  // Null if the callee stays a call.
    Size size;
  };

  static Size sizeOf(llvm::Function& function);
  Copy copyOf(llvm::Function& callee);
  llvm::SmallVector<llvm::CallInst*> chooseCalls(llvm::Function& caller, size_t& instructionsLeft);
  void inlineAll(llvm::Function& caller, llvm::ArrayRef<llvm::CallInst*> calls);

  // Sealed, and with their own calls inlined.
  llvm::MapVector<llvm::Function*, Copy> copies_;
  size_t addedInstructions_ = 0;
};

}  // namespace cudamem::pass
