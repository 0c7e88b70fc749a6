# A project written for nvcc, which knows nothing of cudamem. The Makefile builds the same files.
cmake_minimum_required(VERSION 3.25)
project(scale LANGUAGES CXX CUDA)

add_library(kernels STATIC scale.cu store.cu)
target_compile_definitions(kernels PRIVATE FACTOR=3)
target_compile_features(kernels PRIVATE cuda_std_17)
set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

add_executable(scale main.cpp)
target_link_libraries(scale kernels)
