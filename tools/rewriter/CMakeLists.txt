# The program that checks PTX. LLVM is linked in, so that it runs on a machine with only a driver.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cudamem_rewriter ${sources})
target_include_directories(cudamem_rewriter PRIVATE ${PROJECT_SOURCE_DIR}/tools)
llvm_map_components_to_libnames(llvm_libraries NVPTX passes linker bitreader bitwriter)
# A machine with only a driver may lack the compressors that LLVM names.
set_property(TARGET LLVMSupport PROPERTY INTERFACE_LINK_LIBRARIES
  LLVMDemangle ${CUDAMEM_ZLIB} ${CUDAMEM_ZSTD} ${CMAKE_DL_LIBS})
target_link_libraries(cudamem_rewriter PRIVATE
  cudamem_pass_lift cudamem_pass_pipeline cudamem_pass_host ${llvm_libraries})
cudamem_reuse_headers(cudamem_rewriter cudamem_pass_ir)
target_link_options(cudamem_rewriter PRIVATE LINKER:--gc-sections LINKER:--as-needed)
set_target_properties(cudamem_rewriter PROPERTIES
  OUTPUT_NAME rewriter RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/cudamem)
