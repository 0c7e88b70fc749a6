# The plugin that clang loads, with the device library embedded as bitcode.

include(proof.cmake)

set(library_source ${PROJECT_SOURCE_DIR}/runtime/device/library.cu)
set(library_bitcode ${CMAKE_CURRENT_BINARY_DIR}/device_library.bc)
add_custom_command(OUTPUT ${library_bitcode}
  COMMAND ${CUDAMEM_CLANG} -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_75
    -Wno-unknown-cuda-version -std=c++20 -O2 -Wall -Wextra $<$<BOOL:${CUDAMEM_WERROR}>:-Werror>
    -I${PROJECT_SOURCE_DIR}/runtime -emit-llvm -c ${library_source} -o ${library_bitcode}
    -MD -MF ${library_bitcode}.d
  DEPENDS ${library_source}
  DEPFILE ${library_bitcode}.d
  COMMAND_EXPAND_LISTS
  COMMENT "Compiling the device library")
set_source_files_properties(device_library.cpp PROPERTIES
  OBJECT_DEPENDS ${library_bitcode}
  COMPILE_DEFINITIONS CUDAMEM_DEVICE_LIBRARY="${library_bitcode}")

add_library(cudamem_pass MODULE
  accesses.cpp
  arm_lines.cpp
  bounds.cpp
  check.cpp
  checked_calls.cpp
  constant_bank.cpp
  constant_faults.cpp
  coverage.cpp
  device_heap.cpp
  device_library.cpp
  device_module.cpp
  endless_loops.cpp
  fault_notes.cpp
  first_changes.cpp
  function_checks.cpp
  fused_multiplies.cpp
  giant_functions.cpp
  guard_plan.cpp
  guards.cpp
  helper_versions.cpp
  host_call_plan.cpp
  host_calls.cpp
  host_device_ir.cpp
  host_tables.cpp
  image_writer.cpp
  kernel_names.cpp
  kernel_plan.cpp
  kernel_variants.cpp
  linking_faults.cpp
  loop_progress.cpp
  loop_ranges.cpp
  math_library.cpp
  nvcc_linkage.cpp
  plugin.cpp
  pointer_origin.cpp
  ptx_accesses.cpp
  ptx_file_names.cpp
  ptx_instructions.cpp
  ptx_syntax.cpp
  range_tests.cpp
  register_budget.cpp
  register_probe.cpp
  restarts.cpp
  scopes.cpp
  shared_indices.cpp
  sites.cpp
  source_frames.cpp
  source_marks.cpp
  stack_growth.cpp
  traps.cpp
  waiting_loops.cpp)
target_link_libraries(cudamem_pass PRIVATE cudamem_proof_planner)
target_precompile_headers(cudamem_pass PRIVATE
  <llvm/Analysis/LoopInfo.h> <llvm/Analysis/ValueTracking.h> <llvm/IR/Dominators.h>
  <llvm/IR/IRBuilder.h> <llvm/IR/InstIterator.h> <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h>
  <llvm/IR/PatternMatch.h> <llvm/Support/JSON.h> <llvm/Transforms/Utils/Cloning.h>)
set_target_properties(cudamem_pass PROPERTIES
  PREFIX "" OUTPUT_NAME pass LIBRARY_OUTPUT_DIRECTORY ${CUDAMEM_PLUGIN_DIR})
