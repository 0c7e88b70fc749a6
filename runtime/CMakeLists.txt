add_subdirectory(proof)
add_subdirectory(core)
add_subdirectory(cuda)
add_subdirectory(intercept)

configure_file(include/cudamem.h ${CUDAMEM_INCLUDE_DIR}/cudamem.h COPYONLY)
add_subdirectory(cpu)
