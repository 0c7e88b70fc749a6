# Each program is compiled by one test, and then judged by one test for each backend.
set(harness ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/harness)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cu)
foreach(source IN LISTS sources)
  string(REGEX REPLACE "(.*)/(.*)\\.cu" "\\1.\\2" program ${source})
  file(STRINGS ${source} templates REGEX "^#include <(thrust|cub)/")
  foreach(level O0 O2 lifted)
    set(name ${program}.${level})
    # CI leaves out the levels that tell least for their time.
    set(slow)
    if((templates AND NOT level STREQUAL O2) OR
        name MATCHES "^(emulation|field|runtime)\\..*\\.O0$|^host\\..*\\.lifted$")
      set(slow slow)
    endif()
    set(choice ${CMAKE_CURRENT_BINARY_DIR} --only "^${name}$")
    add_test(NAME compile.${name} COMMAND ${harness} build ${choice} --levels ${level}
      --prefix ${PROJECT_BINARY_DIR} --toolkit ${CUDAMEM_CUDA_ROOT})
    set_tests_properties(compile.${name} PROPERTIES
      FIXTURES_SETUP ${name} SKIP_RETURN_CODE 77 LABELS "compile;${slow}")
    foreach(backend gpu cpu)
      if(level STREQUAL lifted AND backend STREQUAL gpu)
        continue()
      endif()
      add_test(NAME ${backend}.${name} COMMAND ${harness} judge ${choice} --backend ${backend})
      set_tests_properties(${backend}.${name} PROPERTIES
        FIXTURES_REQUIRED ${name} SKIP_RETURN_CODE 77 LABELS "${backend};${slow}")
    endforeach()
  endforeach()
endforeach()

cudamem_add_python_tests(harness_test.py)
