cudamem_add_unit_test(reports_test
  SOURCES options_test.cpp report_test.cpp reporter_test.cpp suppressions_test.cpp
  LIBRARIES cudamem_reports)
target_compile_definitions(reports_test PRIVATE CUDAMEM_DOCS_DIR="${PROJECT_SOURCE_DIR}/docs")

cudamem_add_unit_test(runtime_test
  SOURCES device_table_test.cpp host_checks_test.cpp sanitizer_test.cpp
  LIBRARIES cudamem_core)
