# Runs compiled kernels. It knows neither LLVM nor CUDA's headers.
cudamem_add_folder(USES runtime/backend
  LIBRARIES ${CUDAMEM_BOOST_CONTEXT})
# Unoptimised, a barrier costs ten times as much, and the tests would lose more than the build gains.
target_compile_options(cudamem_runtime_cpu_machine PRIVATE $<$<CONFIG:Quick>:-O2>)
target_precompile_headers(cudamem_runtime_cpu_machine PRIVATE ${CUDAMEM_STANDARD_HEADERS})
