foreach(folder abi include device proof support report rewriting backend
    core/stacks core/streams core/memory core/kernels core/findings core/state core/calls core
    cuda cpu/machine cpu/jit cpu/api cpu
    intercept/handlers intercept/startup intercept/routes intercept/stand_in)
  add_subdirectory(${folder})
endforeach()

cudamem_precompile(cudamem_runtime_headers HEADERS <spdlog/fmt/fmt.h> LIBRARIES cudamem_spdlog)
foreach(folder support report rewriting core_stacks core_streams core_memory core_kernels
    core_findings core_state core_calls core cuda cpu_api intercept_handlers intercept_startup)
  target_precompile_headers(cudamem_runtime_${folder} REUSE_FROM cudamem_runtime_headers)
endforeach()
target_precompile_headers(cudamem REUSE_FROM cudamem_runtime_headers)
