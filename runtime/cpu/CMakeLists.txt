# lib/libcudamem_cpu.so, which the runtime loads to run kernels without a GPU.

# Built in, since its version differs between distributions.
find_library(CUDAMEM_BOOST_CONTEXT libboost_context.a REQUIRED)

# Runs compiled kernels. It knows neither LLVM nor CUDA's headers.
add_library(cudamem_cpu_machine STATIC
  machine/arena.cpp
  machine/block_runner.cpp
  machine/block_scheduler.cpp
  machine/builtins.cpp
  machine/device_printf.cpp
  machine/fault_handler.cpp
  machine/fiber_stacks.cpp
  machine/grid.cpp
  machine/machine.cpp
  machine/memory.cpp
  machine/warp_operation.cpp
  machine/worker_pool.cpp)
target_link_libraries(cudamem_cpu_machine
  PUBLIC Boost::headers ${CUDAMEM_BOOST_CONTEXT} Threads::Threads)
# Unoptimised, a barrier costs ten times as much, and the tests would lose more than the build gains.
target_compile_options(cudamem_cpu_machine PRIVATE $<$<CONFIG:Quick>:-O2>)

# Compiles device IR for that machine.
add_library(cudamem_cpu_jit STATIC
  jit/emitter.cpp
  jit/host_compiler.cpp
  jit/image.cpp
  jit/inline_ptx.cpp
  jit/kernel_entry.cpp
  jit/nvvm_intrinsics.cpp
  jit/ptx_bits.cpp
  jit/ptx_float.cpp
  jit/ptx_integer.cpp
  jit/ptx_memory.cpp
  jit/ptx_operation.cpp
  jit/ptx_threads.cpp
  jit/retarget.cpp
  jit/soft_float.cpp
  jit/unit.cpp
  jit/variables.cpp)
target_link_libraries(cudamem_cpu_jit PUBLIC cudamem_cpu_machine PRIVATE cudamem_llvm_headers LLVM)
target_precompile_headers(cudamem_cpu_jit PRIVATE
  <llvm/IR/IRBuilder.h> <llvm/IR/InstIterator.h> <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h>
  <llvm/Transforms/Utils/Cloning.h>)

add_library(cudamem_cpu MODULE
  api/allocation.cpp
  api/context.cpp
  api/copy.cpp
  api/device.cpp
  api/graphs.cpp
  api/launch.cpp
  api/modules.cpp
  api/streams.cpp
  api/work_queues.cpp
  cpu_backend.cpp
  cpu_device.cpp)
target_link_libraries(cudamem_cpu PRIVATE cudamem_cpu_jit cudamem_cuda_headers)
target_link_options(cudamem_cpu PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(cudamem_cpu PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
