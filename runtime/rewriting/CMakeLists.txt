# Gets checked PTX for a kernel: from the image that the program loaded, through the rewriter or its
# cache.
cudamem_add_folder(USES runtime/support
  LIBRARIES ${CUDAMEM_LZ4} ${CUDAMEM_ZSTD})
set_source_files_properties(cache.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS "CUDAMEM_VERSION=\"${PROJECT_VERSION}\";XXH_INLINE_ALL")
