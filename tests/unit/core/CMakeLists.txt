cudamem_add_unit_test(runtime_test
  SOURCES allocator_test.cpp block_map_test.cpp chunk_entries_test.cpp device_table_test.cpp graph_test.cpp
    host_checks_test.cpp launch_test.cpp pools_test.cpp record_test.cpp stacks_test.cpp stream_order_test.cpp
  LIBRARIES cudamem_runtime_core)
set_source_files_properties(stacks_test.cpp PROPERTIES COMPILE_OPTIONS -g1)

# The core once more, for ThreadSanitizer.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/core/*.cpp)
add_library(cudamem_core_tsan STATIC ${core_sources} ${PROJECT_SOURCE_DIR}/runtime/report/reporter.cpp)
target_link_libraries(cudamem_core_tsan PUBLIC cudamem_runtime_backend cudamem_runtime_rewriting cudamem_backtrace)
target_compile_options(cudamem_core_tsan PUBLIC -fsanitize=thread -g1)
target_link_options(cudamem_core_tsan PUBLIC -fsanitize=thread)
target_precompile_headers(cudamem_core_tsan PRIVATE ${CUDAMEM_STANDARD_HEADERS} <spdlog/fmt/fmt.h>)
set_target_properties(cudamem_core_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
cudamem_add_unit_test(threads_test SOURCES threads_test.cpp LIBRARIES cudamem_core_tsan
  HEADERS_FROM cudamem_core_tsan)
