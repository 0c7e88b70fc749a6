# cudamem_instrument(<target>...)
#
# Builds the targets' CUDA sources with cudamem's checks, and makes <cudamem.h> work in their other
# sources. The project keeps nvcc as its CUDA compiler; cudamem-nvcc steps in as its launcher.
function(cudamem_instrument)
  if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
    message(FATAL_ERROR "cudamem_instrument needs the CUDA language, with nvcc as its compiler.")
  endif()
  get_property(prefix GLOBAL PROPERTY CUDAMEM_PREFIX)
  foreach(target IN LISTS ARGN)
    set_property(TARGET ${target} PROPERTY CUDA_COMPILER_LAUNCHER ${prefix}/bin/cudamem-nvcc)
    target_include_directories(${target} SYSTEM PRIVATE ${prefix}/include)
    target_compile_definitions(${target} PRIVATE $<$<COMPILE_LANGUAGE:C,CXX>:__SANITIZE_CUDAMEM__>)
    # Not target_link_libraries, whose two signatures cannot be mixed on the user's target.
    foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
      set_property(TARGET ${target} APPEND PROPERTY ${property} ${prefix}/lib/libcudamem.so)
    endforeach()
    # These exist where cudamem is a part of this build.
    foreach(part cudamem_nvcc cudamem_cpu)
      if(TARGET ${part})
        add_dependencies(${target} ${part})
      endif()
    endforeach()
  endforeach()
endfunction()
