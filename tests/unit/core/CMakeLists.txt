cudamem_add_unit_test(reports_test
  SOURCES options_test.cpp report_test.cpp reporter_test.cpp suppressions_test.cpp
  LIBRARIES cudamem_reports)
target_compile_definitions(reports_test PRIVATE CUDAMEM_DOCS_DIR="${PROJECT_SOURCE_DIR}/docs")

cudamem_add_unit_test(runtime_test
  SOURCES device_table_test.cpp host_checks_test.cpp sanitizer_test.cpp
  LIBRARIES cudamem_core)

# The core once more, for ThreadSanitizer.
get_target_property(core_sources cudamem_core SOURCES)
list(TRANSFORM core_sources PREPEND ${PROJECT_SOURCE_DIR}/runtime/core/)
add_library(cudamem_core_tsan STATIC ${core_sources} ${PROJECT_SOURCE_DIR}/runtime/core/reporter.cpp)
target_link_libraries(cudamem_core_tsan PUBLIC $<TARGET_PROPERTY:cudamem_core,LINK_LIBRARIES>)
target_compile_options(cudamem_core_tsan PUBLIC -fsanitize=thread -g1)
target_link_options(cudamem_core_tsan PUBLIC -fsanitize=thread)
set_target_properties(cudamem_core_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
cudamem_add_unit_test(threads_test SOURCES threads_test.cpp LIBRARIES cudamem_core_tsan)
