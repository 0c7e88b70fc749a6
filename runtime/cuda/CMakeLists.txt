# The GPU backend. It uses the toolkit's headers and none of its libraries.
cudamem_add_folder(USES runtime/backend runtime/device
  LIBRARIES cudamem_cuda_headers)
