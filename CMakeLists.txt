cmake_minimum_required(VERSION 3.25)

# Any C++20 compiler builds cudamem. Clang 22 is needed anyway, and compiles it faster.
if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT CMAKE_TOOLCHAIN_FILE)
  find_program(CMAKE_CXX_COMPILER clang++-22)
  if(NOT CMAKE_CXX_COMPILER)
    unset(CMAKE_CXX_COMPILER CACHE)
  endif()
endif()

# C is for the checks in LLVM's package file.
project(cudamem VERSION 0.1.0 DESCRIPTION "A memory sanitizer for CUDA" LANGUAGES C CXX)

option(CUDAMEM_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CUDAMEM_WERROR "Treat warnings as errors" OFF)

include(tools/cmake/build_settings.cmake)
include(tools/cmake/dependencies.cmake)
include(tools/cmake/folders.cmake)

add_subdirectory(runtime)
add_subdirectory(pass)
add_subdirectory(tools)

include(tools/cmake/install.cmake)

if(CUDAMEM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
