# lib/libcudamem.so, which every checked program links to.
add_library(cudamem SHARED
  allocation.cpp
  annotations.cpp
  copy.cpp
  copy_check.cpp
  endings.cpp
  entry_points.cpp
  graph.cpp
  imports.cpp
  launch.cpp
  lifecycle.cpp
  lifetime.cpp
  nvtx.cpp
  query.cpp
  wait.cpp
  watcher.cpp)
target_link_libraries(cudamem PRIVATE cudamem_core cudamem_cuda)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# It is never unloaded, so that findings and the exit status outlast a dlclose of checked code.
target_link_options(cudamem PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_property(TARGET cudamem APPEND PROPERTY LINK_DEPENDS ${exports})

include(cuda_names.cmake)
cudamem_write_cuda_names(${CMAKE_CURRENT_BINARY_DIR}/cuda_names.inc)
target_include_directories(cudamem PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
