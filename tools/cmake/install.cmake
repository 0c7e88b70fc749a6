# The CMake package, the install rules and the archives. The tools find their files in ../lib and
# ../include, so those names are fixed.

# Both the build folder and a project that adds this one as a subfolder have the package's function.
include(CMakePackageConfigHelpers)
set(package_dir ${PROJECT_BINARY_DIR}/lib/cmake/cudamem)
write_basic_package_version_file(${package_dir}/cudamem-config-version.cmake
  COMPATIBILITY SameMinorVersion)
foreach(file cudamem-config.cmake cudamem-instrument.cmake)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/${file} ${package_dir}/${file} COPYONLY)
endforeach()
include(${package_dir}/cudamem-config.cmake)

# For the front of PATH, where a build insists on the compilers' usual names.
file(MAKE_DIRECTORY ${CUDAMEM_PLUGIN_DIR}/bin)
foreach(compiler clang++ nvcc)
  file(CREATE_LINK ../../../bin/cudamem-${compiler} ${CUDAMEM_PLUGIN_DIR}/bin/${compiler} SYMBOLIC)
endforeach()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# The component `run` is all that `cudamem run` needs.
install(TARGETS cudamem_tool DESTINATION bin COMPONENT run)
install(TARGETS cudamem DESTINATION lib COMPONENT run)
install(TARGETS cudamem_stand_in DESTINATION lib/cudamem/driver COMPONENT run)
install(TARGETS cudamem_rewriter DESTINATION libexec/cudamem COMPONENT run)
install(DIRECTORY tools/python/startup/ DESTINATION lib/cudamem/python COMPONENT run
  PATTERN __pycache__ EXCLUDE)

install(TARGETS cudamem_clang cudamem_nvcc DESTINATION bin)
install(TARGETS cudamem_cpu DESTINATION lib)
install(TARGETS cudamem_pass DESTINATION lib/cudamem)
install(DIRECTORY ${CUDAMEM_PLUGIN_DIR}/bin ${CUDAMEM_PLUGIN_DIR}/nvcc DESTINATION lib/cudamem)
install(DIRECTORY ${CUDAMEM_PLUGIN_DIR}/stand-ins DESTINATION lib/cudamem USE_SOURCE_PERMISSIONS)
install(DIRECTORY ${package_dir} DESTINATION lib/cmake)
install(DIRECTORY ${CUDAMEM_INCLUDE_DIR}/ DESTINATION include)
install(DIRECTORY docs DESTINATION share/doc/cudamem)

# In a system-wide prefix, the bare name would hide the system's own clang++.
install(CODE [[
  if(NOT CMAKE_INSTALL_PREFIX MATCHES "/usr(/local)?/?$")
    file(CREATE_LINK cudamem-clang++ "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/clang++" SYMBOLIC)
  endif()
]])

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The cudamem project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "clang-${LLVM_VERSION_MAJOR}, clang-tools-${LLVM_VERSION_MAJOR}, g++")
include(CPack)
