# The checks: bounds, range tests, guards, fault notes and restarts.
cudamem_add_folder(USES pass/image runtime/device)

set(library_source ${PROJECT_SOURCE_DIR}/runtime/device/library.cu)
set(library_bitcode ${CMAKE_CURRENT_BINARY_DIR}/device_library.bc)
add_custom_command(OUTPUT ${library_bitcode}
  COMMAND ${CUDAMEM_CLANG} -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_75
    -Wno-unknown-cuda-version -std=c++20 -O2 -Wall -Wextra $<$<BOOL:${CUDAMEM_WERROR}>:-Werror>
    -I${PROJECT_SOURCE_DIR}/runtime -emit-llvm -c ${library_source} -o ${library_bitcode}
    -MD -MF ${library_bitcode}.d
  DEPENDS ${library_source}
  DEPFILE ${library_bitcode}.d
  COMMAND_EXPAND_LISTS
  COMMENT "Compiling the device library")
set_source_files_properties(device_library.cpp PROPERTIES
  OBJECT_DEPENDS ${library_bitcode}
  COMPILE_DEFINITIONS CUDAMEM_DEVICE_LIBRARY="${library_bitcode}")
