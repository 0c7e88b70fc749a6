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
