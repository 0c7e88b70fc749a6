add_library(cudamem_nvcc_plan STATIC
  clang_flags.cpp command_line.cpp gpu_targets.cpp linkable_ptx.cpp nvcc_plan.cpp
  option_table.cpp)
target_link_libraries(cudamem_nvcc_plan PUBLIC cudamem_driver)
target_precompile_headers(cudamem_nvcc_plan REUSE_FROM cudamem_tool_common)

set(files ${CUDAMEM_PLUGIN_DIR}/nvcc)
foreach(file atomic_builtins.h cache_hints.h clusters.h implicit_headers.h loader.c omp.h
    scoped_extremes.h)
  configure_file(files/${file} ${files}/${file} COPYONLY)
endforeach()
add_custom_command(OUTPUT ${files}/entry_points.inc
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:cudamem>
    -DOUTPUT=${files}/entry_points.inc -P ${CMAKE_CURRENT_SOURCE_DIR}/list_entry_points.cmake
  DEPENDS cudamem list_entry_points.cmake
  VERBATIM)
add_custom_target(cudamem_entry_points DEPENDS ${files}/entry_points.inc)

# Goes into users' objects, so it must need nothing that their link commands lack.
add_library(cudamem_openmp STATIC openmp/loops.c openmp/tasks.c openmp/teams.c)
target_compile_options(cudamem_openmp PRIVATE -O2 -fno-sanitize=all -fno-lto)
set_target_properties(cudamem_openmp PROPERTIES
  OUTPUT_NAME openmp ARCHIVE_OUTPUT_DIRECTORY ${files})

add_executable(cudamem_nvcc main.cpp)
target_link_libraries(cudamem_nvcc PRIVATE cudamem_nvcc_plan)
set_target_properties(cudamem_nvcc PROPERTIES OUTPUT_NAME cudamem-nvcc)
add_dependencies(cudamem_nvcc cudamem_entry_points cudamem_openmp cudamem_pass)
