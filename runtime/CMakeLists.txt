add_subdirectory(proof)
add_subdirectory(core)
add_subdirectory(cuda)
add_subdirectory(intercept)
