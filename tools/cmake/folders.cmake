# cudamem_add_folder([NAME <target>] [TYPE SHARED|MODULE] [USES <folder>...] [LIBRARIES <target>...])
#
# Makes a library of the current folder's sources, named cudamem_pass_ir for pass/ir. Its code may
# include from the folders that it uses, and from those that they use, and
# tests/include_direction_test.py holds it to that.
function(cudamem_add_folder)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;TYPE" "USES;LIBRARIES")
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE folder)
  if(NOT arg_NAME)
    string(REPLACE "/" "_" arg_NAME cudamem_${folder})
  endif()
  list(TRANSFORM arg_USES REPLACE "/" "_")
  list(TRANSFORM arg_USES PREPEND cudamem_)

  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  if(NOT sources)
    add_library(${arg_NAME} INTERFACE)
    target_link_libraries(${arg_NAME} INTERFACE ${arg_USES} ${arg_LIBRARIES})
  elseif(arg_TYPE)
    add_library(${arg_NAME} ${arg_TYPE} ${sources})
    target_link_libraries(${arg_NAME} PRIVATE ${arg_USES} ${arg_LIBRARIES})
  else()
    add_library(${arg_NAME} STATIC ${sources})
    target_link_libraries(${arg_NAME} PUBLIC ${arg_USES} ${arg_LIBRARIES})
  endif()
endfunction()

# cudamem_precompile(<name> HEADERS <header>... [LIBRARIES <target>...])
#
# Makes a target from which others reuse the headers. Parsing them anew for each file would take
# most of the time of the build, and of clang-tidy.
function(cudamem_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LIBRARIES")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  target_precompile_headers(${name} PRIVATE ${CUDAMEM_STANDARD_HEADERS} ${arg_HEADERS})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# For a program: its code must be of the same kind as the headers', which are made for libraries.
function(cudamem_reuse_headers program from)
  target_compile_options(${program} PRIVATE -fPIC)
  target_precompile_headers(${program} REUSE_FROM ${from})
endfunction()

set(CUDAMEM_STANDARD_HEADERS <algorithm> <atomic> <chrono> <deque> <filesystem> <fstream>
  <functional> <map> <memory> <mutex> <optional> <set> <span> <thread> <unordered_map> <vector>)
