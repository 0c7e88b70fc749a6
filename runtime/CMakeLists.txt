foreach(folder abi include device proof support report rewriting backend
    core/stacks core/streams core/memory core/kernels core/findings core/state core/calls core
    cuda cpu/machine cpu/jit cpu/api cpu
    intercept/handlers intercept/startup intercept/routes intercept/stand_in)
  add_subdirectory(${folder})
endforeach()
