# Each .ll file is a test: its RUN lines are shell commands, with %opt and %s filled in.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.ll)
foreach(file IN LISTS files)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(REGEX MATCHALL "RUN: [^\n]*" commands "${text}")
  list(TRANSFORM commands REPLACE "^RUN: " "")
  list(JOIN commands " && " script)
  string(REPLACE "%opt" "opt -load-pass-plugin=\"$1\"" script "${script}")
  string(REPLACE "%s" "\"$2\"" script "${script}")
  string(REGEX REPLACE "^(.*)/(.*)\\.ll$" "pass.\\1.\\2" name ${file})
  add_test(NAME ${name}
    COMMAND bash -o pipefail -c "${script}" ${name} $<TARGET_FILE:cudamem_pass> ${path})
  set_tests_properties(${name} PROPERTIES LABELS pass TIMEOUT 60
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${LLVM_TOOLS_BINARY_DIR})
endforeach()
