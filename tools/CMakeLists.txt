include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_subdirectory(common)
add_subdirectory(rewriter)
add_subdirectory(driver)
add_subdirectory(nvcc)
add_subdirectory(cudamem)
add_subdirectory(python)

configure_file(gtest/cudamem_gtest.h ${CUDAMEM_INCLUDE_DIR}/cudamem_gtest.h COPYONLY)
