# Kernels, their sources and variants, and the log of launches.
cudamem_add_folder(USES runtime/core/memory runtime/rewriting)
