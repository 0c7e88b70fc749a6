include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_subdirectory(support)
add_subdirectory(driver)
add_subdirectory(nvcc)
