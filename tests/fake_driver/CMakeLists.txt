# Stand-ins for the driver and CUPTI, under their names, so that the GPU backend runs without a GPU.
add_library(fake_cuda SHARED driver.cpp graphs.cpp memory.cpp modules.cpp objects.cpp)
add_library(fake_cupti SHARED cupti.cpp)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
set_target_properties(fake_cuda fake_cupti PROPERTIES CXX_VISIBILITY_PRESET default)
target_link_libraries(fake_cuda PUBLIC cudamem_cuda_headers)
# Like the driver, it calls its own functions and never a stand-in's.
target_link_options(fake_cuda PRIVATE LINKER:-Bsymbolic-functions)
target_link_libraries(fake_cupti PRIVATE fake_cuda)

cudamem_add_unit_test(fake_driver_test
  SOURCES closed_kernels_test.cpp handlers_test.cpp memory_handlers_test.cpp runtime_test.cpp
  LIBRARIES cudamem cudamem_runtime_report fake_cuda)
add_dependencies(fake_driver_test fake_cupti)
target_include_directories(fake_driver_test PRIVATE ${PROJECT_BINARY_DIR}/runtime/intercept/routes)
# Lines for a host fault's report. With the older kind of search path, the runtime finds our CUPTI.
target_compile_options(fake_driver_test PRIVATE -g1)
target_link_options(fake_driver_test PRIVATE LINKER:--disable-new-dtags)

# A program that knows nothing of us, for `cudamem run`.
add_executable(driver_program driver_program.cpp)
target_link_libraries(driver_program PRIVATE fake_cuda)
target_compile_options(driver_program PRIVATE -g1)
target_include_directories(driver_program PRIVATE ${CUDAMEM_INCLUDE_DIR})
cudamem_add_python_tests(rewriting_test.py)
