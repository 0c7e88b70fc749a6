foreach(folder ir ptx analysis marks prove lift image bounds variants pipeline host clang)
  add_subdirectory(${folder})
endforeach()

foreach(folder ptx analysis marks prove lift image bounds variants pipeline host)
  target_precompile_headers(cudamem_pass_${folder} REUSE_FROM cudamem_pass_ir)
endforeach()
target_precompile_headers(cudamem_pass REUSE_FROM cudamem_pass_ir)
