# lib/cudamem/python/, which `cudamem run` puts on PYTHONPATH.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/startup startup/*.py)
foreach(file IN LISTS files)
  configure_file(startup/${file} ${CUDAMEM_PLUGIN_DIR}/python/${file} COPYONLY)
endforeach()
