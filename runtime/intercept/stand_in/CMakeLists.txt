# lib/cudamem/driver/libcuda.so.1, which `cudamem run` puts in front of the driver.
cudamem_add_folder(NAME cudamem_stand_in TYPE SHARED USES runtime/abi
  LIBRARIES cudamem ${CMAKE_DL_LIBS})
set_target_properties(cudamem_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CUDAMEM_PLUGIN_DIR}/driver INSTALL_RPATH $ORIGIN/../..)
target_link_options(cudamem_stand_in PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic)

# It has every function that programs can link to.
find_library(CUDAMEM_DRIVER_STUB cuda
  PATHS ${CUDAMEM_CUDA_ROOT}/lib64/stubs ${CUDAMEM_CUDA_ROOT}/lib/stubs NO_DEFAULT_PATH REQUIRED)
execute_process(COMMAND ${CMAKE_NM} -D --defined-only ${CUDAMEM_DRIVER_STUB}
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " T cu[A-Za-z0-9_]+" symbols "${listing}")
list(TRANSFORM symbols REPLACE " T (.*)" "SYMBOL(\\1)")
list(JOIN symbols "\n" text)
file(CONFIGURE OUTPUT driver_symbols.inc CONTENT "${text}\n")
target_include_directories(cudamem_stand_in PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
