# The public header.
cudamem_add_folder()
configure_file(cudamem.h ${CUDAMEM_INCLUDE_DIR}/cudamem.h COPYONLY)
