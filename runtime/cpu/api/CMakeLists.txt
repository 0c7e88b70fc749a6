# CUDA's runtime API, on that machine.
cudamem_add_folder(USES runtime/cpu/jit
  LIBRARIES cudamem_cuda_headers)
