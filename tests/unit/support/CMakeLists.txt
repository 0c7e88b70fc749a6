cudamem_add_unit_test(support_test SOURCES options_test.cpp LIBRARIES cudamem_runtime_support)
target_compile_definitions(support_test PRIVATE CUDAMEM_DOCS_DIR="${PROJECT_SOURCE_DIR}/docs")
