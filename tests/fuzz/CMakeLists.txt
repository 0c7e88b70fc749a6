add_subdirectory(kernels)
add_subdirectory(parsers)
