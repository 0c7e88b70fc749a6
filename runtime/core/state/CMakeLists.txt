# What is kept for each context.
cudamem_add_folder(USES runtime/core/findings)
