add_library(cudamem_tool_common STATIC files.cpp process.cpp tool.cpp words.cpp)
target_include_directories(cudamem_tool_common PUBLIC ${PROJECT_SOURCE_DIR}/tools)
set_source_files_properties(tool.cpp PROPERTIES
  COMPILE_DEFINITIONS CUDAMEM_VERSION="${PROJECT_VERSION}")
target_precompile_headers(cudamem_tool_common PRIVATE
  <algorithm> <filesystem> <fstream> <functional> <iostream> <map> <optional> <set> <vector>)
