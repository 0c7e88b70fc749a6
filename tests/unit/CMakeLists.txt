foreach(folder support report rewriting core cpu device driver proof ptx)
  add_subdirectory(${folder})
endforeach()
