# Finds what cudamem is built with, and defines:
#   CUDAMEM_CLANG, CUDAMEM_CUDA_ROOT   the clang++ that loads the plugin, and the CUDA toolkit
#   cudamem_llvm_headers               LLVM's headers; clang supplies the symbols at load time
#   cudamem_cuda_headers               the toolkit's headers, without any of its libraries
#   cudamem_spdlog                     spdlog and fmt, header-only
#   cudamem_backtrace                  GCC's libbacktrace, static
#   Boost::headers, nlohmann_json::nlohmann_json, Threads::Threads

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_program(CUDAMEM_CLANG clang++ PATHS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED
  DOC "The clang++ of the LLVM that the plugin is built for")

add_library(cudamem_llvm_headers INTERFACE)
target_include_directories(cudamem_llvm_headers SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
separate_arguments(llvm_definitions NATIVE_COMMAND "${LLVM_DEFINITIONS}")
target_compile_options(cudamem_llvm_headers INTERFACE
  ${llvm_definitions} $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)

find_path(CUDAMEM_CUDA_ROOT bin/ptxas
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH ENV CUDA_HOME ${PROJECT_BINARY_DIR}/cuda
  PATHS /usr/local/cuda /opt/cuda
  NO_CMAKE_SYSTEM_PATH DOC "The CUDA toolkit")
if(NOT EXISTS ${CUDAMEM_CUDA_ROOT}/include/cuda_runtime_api.h)
  message(FATAL_ERROR "No CUDA toolkit found. Set CUDAMEM_CUDA_ROOT, or run `tools/dev build`.")
endif()
add_library(cudamem_cuda_headers INTERFACE)
target_include_directories(cudamem_cuda_headers SYSTEM INTERFACE ${CUDAMEM_CUDA_ROOT}/include)

find_package(Threads REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
# Static, since the machine that runs a checked program may lack Boost.
find_library(CUDAMEM_BOOST_REGEX libboost_regex.a REQUIRED)
find_library(CUDAMEM_BOOST_CONTEXT libboost_context.a REQUIRED)
find_library(CUDAMEM_LZ4 liblz4.a REQUIRED)
find_library(CUDAMEM_ZLIB libz.a REQUIRED)
find_library(CUDAMEM_ZSTD libzstd.a REQUIRED)

find_library(CUDAMEM_BACKTRACE_LIBRARY libbacktrace.a
  HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
cmake_path(GET CUDAMEM_BACKTRACE_LIBRARY PARENT_PATH backtrace_folder)
find_path(CUDAMEM_BACKTRACE_INCLUDE_DIR backtrace.h HINTS ${backtrace_folder}/include REQUIRED)
add_library(cudamem_backtrace INTERFACE)
# Searched last, since GCC's folder also has headers that only GCC can read.
target_compile_options(cudamem_backtrace INTERFACE -idirafter${CUDAMEM_BACKTRACE_INCLUDE_DIR})
target_link_libraries(cudamem_backtrace INTERFACE ${CUDAMEM_BACKTRACE_LIBRARY})

# spdlog's own header-only target still links the distribution's shared fmt, which the machine
# that runs a checked program may lack.
find_path(CUDAMEM_SPDLOG_INCLUDE_DIR spdlog/spdlog.h REQUIRED)
add_library(cudamem_spdlog INTERFACE)
target_include_directories(cudamem_spdlog SYSTEM INTERFACE ${CUDAMEM_SPDLOG_INCLUDE_DIR})
target_compile_definitions(cudamem_spdlog INTERFACE FMT_HEADER_ONLY=1)
target_link_libraries(cudamem_spdlog INTERFACE Threads::Threads)
