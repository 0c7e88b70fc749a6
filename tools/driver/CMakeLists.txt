add_library(cudamem_driver STATIC arguments.cpp compile.cpp flag_table.cpp plan.cpp toolchain.cpp)
target_link_libraries(cudamem_driver PUBLIC cudamem_tool_common)
target_precompile_headers(cudamem_driver REUSE_FROM cudamem_tool_common)
configure_file(build_config.h.in build_config.h)
target_include_directories(cudamem_driver PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

configure_file(fatbinary ${CUDAMEM_PLUGIN_DIR}/stand-ins/bin/fatbinary COPYONLY)

add_executable(cudamem_clang main.cpp)
target_link_libraries(cudamem_clang PRIVATE cudamem_driver)
set_target_properties(cudamem_clang PROPERTIES OUTPUT_NAME cudamem-clang++)
add_custom_command(TARGET cudamem_clang POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink
    cudamem-clang++ $<TARGET_FILE_DIR:cudamem_clang>/clang++)
