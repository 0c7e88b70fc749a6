# Small IR helpers, the options, source frames, and the convention of checked calls.
cudamem_add_folder(USES runtime/abi
  LIBRARIES cudamem_llvm_headers)
target_include_directories(cudamem_pass_ir PUBLIC ${PROJECT_SOURCE_DIR}/pass)
target_precompile_headers(cudamem_pass_ir PRIVATE
  <llvm/Analysis/LoopInfo.h> <llvm/Analysis/ValueTracking.h> <llvm/IR/Dominators.h>
  <llvm/IR/IRBuilder.h> <llvm/IR/InstIterator.h> <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h>
  <llvm/IR/PatternMatch.h> <llvm/Support/JSON.h> <llvm/Transforms/Utils/Cloning.h>)
