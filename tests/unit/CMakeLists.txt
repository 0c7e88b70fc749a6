foreach(folder support report core cpu device driver proof ptx)
  add_subdirectory(${folder})
endforeach()
