add_executable(cudamem_tool
  commands.cpp
  doctor.cpp
  formats.cpp
  instrument.cpp
  main.cpp
  merged_findings.cpp
  report.cpp
  route.cpp
  run.cpp
  sarif.cpp
  totals.cpp)
target_link_libraries(cudamem_tool PRIVATE
  cudamem_driver cudamem_runtime_report nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
set_target_properties(cudamem_tool PROPERTIES OUTPUT_NAME cudamem)
cudamem_reuse_headers(cudamem_tool cudamem_runtime_headers)
