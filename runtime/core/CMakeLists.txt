# One process's runtime, assembled.
cudamem_add_folder(USES runtime/core/calls)
