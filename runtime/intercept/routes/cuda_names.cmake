# Writes cuda_names.inc: the functions of the toolkit's two APIs that return an error code. A
# program's own cudaSetUp() is told from them by this list.
function(cudamem_write_cuda_names output)
  # cuda.h declares the first under a macro's name, and the second over two lines.
  set(names "API cuGraphInstantiateWithFlags" "API cuLinkComplete")
  foreach(header cuda.h cuda_runtime_api.h)
    file(STRINGS ${CUDAMEM_CUDA_ROOT}/include/${header} lines
      REGEX "(CUresult CUDAAPI|cudaError_t CUDARTAPI) +cu[A-Za-z0-9]+")
    string(REGEX MATCHALL "API +cu[A-Za-z0-9]+" found "${lines}")
    list(APPEND names ${found})
  endforeach()
  list(TRANSFORM names REPLACE "API +(.*)" "\"\\1\",")
  list(REMOVE_DUPLICATES names)
  list(JOIN names "\n" text)
  file(CONFIGURE OUTPUT ${output} CONTENT "${text}\n")
endfunction()
