# The PTX reader.
cudamem_add_folder(LIBRARIES cudamem_llvm_headers)
target_include_directories(cudamem_pass_ptx PUBLIC ${PROJECT_SOURCE_DIR}/pass)
