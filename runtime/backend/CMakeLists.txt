# What the core needs from whatever runs the kernels.
cudamem_add_folder(USES runtime/report runtime/proof)
