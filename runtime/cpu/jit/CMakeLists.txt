# Compiles device IR for that machine.
cudamem_add_folder(USES runtime/cpu/machine)
target_link_libraries(cudamem_runtime_cpu_jit PRIVATE cudamem_pass_ptx cudamem_llvm_headers LLVM)
target_precompile_headers(cudamem_runtime_cpu_jit PRIVATE
  <llvm/IR/IRBuilder.h> <llvm/IR/InstIterator.h> <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h>
  <llvm/Transforms/Utils/Cloning.h>)
