# A library of its own, so that unit tests can plan proofs without loading the plugin.
add_library(cudamem_proof_planner STATIC
  launch_proof.cpp proof_addresses.cpp proof_control.cpp proof_nodes.cpp proof_outlook.cpp
  proof_pruning.cpp proof_values.cpp)
target_include_directories(cudamem_proof_planner INTERFACE ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(cudamem_proof_planner PUBLIC cudamem_proof cudamem_llvm_headers)
