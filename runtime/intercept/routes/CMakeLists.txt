# How calls reach the handlers. This is lib/libcudamem.so, which every checked program loads.
cudamem_add_folder(NAME cudamem TYPE SHARED USES runtime/intercept/startup runtime/include
  LIBRARIES ${CUDAMEM_BOOST_CONTEXT})

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# It is never unloaded, so that findings and the exit status outlast a dlclose of checked code.
target_link_options(cudamem PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_property(TARGET cudamem APPEND PROPERTY LINK_DEPENDS ${exports})

include(cuda_names.cmake)
cudamem_write_cuda_names(${CMAKE_CURRENT_BINARY_DIR}/cuda_names.inc)
target_include_directories(cudamem PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
