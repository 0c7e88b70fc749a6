# The GPU backend. It uses the toolkit's headers and none of its libraries.
add_library(cudamem_cuda STATIC
  context_ids.cpp cupti_library.cpp
  driver.cpp
  gpu_backend.cpp
  gpu_device.cpp
  observer.cpp
  reserved_addresses.cpp)
target_link_libraries(cudamem_cuda PUBLIC cudamem_core cudamem_cuda_headers ${CMAKE_DL_LIBS})
