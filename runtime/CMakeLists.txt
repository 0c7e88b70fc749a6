add_subdirectory(proof)
add_subdirectory(core)
