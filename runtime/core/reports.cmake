# Options, findings and their wording: the part of core that the command-line tools use too.
add_library(cudamem_reports STATIC
  diagnostics.cpp
  finding.cpp
  finding_json.cpp
  log_file.cpp
  options.cpp
  report_text.cpp
  report_wording.cpp
  reporter.cpp
  site_table.cpp
  suppressions.cpp
  text.cpp
  text_file.cpp)
# LLVMDemangle is a small static library, so a checked program still runs without LLVM.
target_include_directories(cudamem_reports SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(cudamem_reports
  PUBLIC cudamem_spdlog PRIVATE Boost::headers ${CUDAMEM_BOOST_REGEX}
  nlohmann_json::nlohmann_json LLVMDemangle)
