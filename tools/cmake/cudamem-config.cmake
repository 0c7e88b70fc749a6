# find_package(cudamem) defines cudamem_instrument(<target>...).
get_filename_component(cudamem_PREFIX ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
set_property(GLOBAL PROPERTY CUDAMEM_PREFIX ${cudamem_PREFIX})
include(${CMAKE_CURRENT_LIST_DIR}/cudamem-instrument.cmake)
