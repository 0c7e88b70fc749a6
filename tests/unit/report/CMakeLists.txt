cudamem_add_unit_test(report_test SOURCES report_test.cpp reporter_test.cpp suppressions_test.cpp
  LIBRARIES cudamem_runtime_report)
