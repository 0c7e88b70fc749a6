foreach(folder abi include device proof support report backend
    core/stacks core/streams core/memory core/kernels core/findings core/state core/calls core
    cuda cpu/machine cpu/jit cpu/api cpu
    intercept/handlers intercept/startup intercept/routes)
  add_subdirectory(${folder})
endforeach()
