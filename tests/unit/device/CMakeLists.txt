cudamem_add_unit_test(device_test
  SOURCES verdict_test.cpp ptx_syntax_test.cpp ${PROJECT_SOURCE_DIR}/pass/ptx_syntax.cpp
  LIBRARIES cudamem_llvm_headers LLVM)
target_include_directories(device_test PRIVATE ${PROJECT_SOURCE_DIR}/pass)
