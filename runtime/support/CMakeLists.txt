# Text, files, ranges, options and diagnostics.
cudamem_add_folder(USES runtime/abi
  LIBRARIES cudamem_spdlog Boost::headers ${CUDAMEM_BOOST_REGEX} ${CMAKE_DL_LIBS})
