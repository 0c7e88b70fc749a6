find_package(GTest REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

# The interpreter itself: a version manager's wrapper costs more than most tests.
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import sys; print(sys.executable, end='')"
  OUTPUT_VARIABLE python COMMAND_ERROR_IS_FATAL ANY)

# Keeps test programs out of the prefix's bin/.
unset(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
unset(CMAKE_LIBRARY_OUTPUT_DIRECTORY)

cudamem_precompile(cudamem_test_headers HEADERS <gmock/gmock.h> LIBRARIES GTest::gmock)

# cudamem_add_unit_test(<name> SOURCES <file>... [LIBRARIES <target>...] [HEADERS_FROM <target>])
# A GoogleTest program, with gmock's matchers, whose cases CTest lists one by one.
function(cudamem_add_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADERS_FROM" "SOURCES;LIBRARIES")
  if(NOT arg_HEADERS_FROM)
    set(arg_HEADERS_FROM cudamem_test_headers)
  endif()
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  cudamem_reuse_headers(${name} ${arg_HEADERS_FROM})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS unit TIMEOUT 120)
endfunction()

# cudamem_add_python_tests(<file>...)
# Makes each method of the files' unittest classes a test.
function(cudamem_add_python_tests)
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  set(environment
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${tests}/support:${tests}/programs/harness
    CUDAMEM_TEST_PREFIX=${PROJECT_BINARY_DIR}
    CUDAMEM_TEST_CXX=${CMAKE_CXX_COMPILER}
    CUDA_PATH=${CUDAMEM_CUDA_ROOT})
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    cmake_path(GET file STEM module)
    file(STRINGS ${file} lines REGEX "^class |^    def test_")
    foreach(line IN LISTS lines)
      if(line MATCHES "^class ([A-Za-z0-9]+)")
        set(class ${CMAKE_MATCH_1})
      elseif(line MATCHES "def ([a-z0-9_]+)")
        set(name ${module}.${class}.${CMAKE_MATCH_1})
        add_test(NAME ${name} COMMAND ${python} -B -m unittest -v ${name})
        set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}"
          SKIP_REGULAR_EXPRESSION "\nOK \\(skipped" LABELS tools TIMEOUT 900)
      endif()
    endforeach()
  endforeach()
endfunction()

cudamem_add_python_tests(include_direction_test.py)

foreach(folder unit pass driver fake_driver python programs fuzz)
  add_subdirectory(${folder})
endforeach()
