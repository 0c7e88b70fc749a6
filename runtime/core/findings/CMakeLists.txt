# Makes findings of records, crashes and leaks.
cudamem_add_folder(USES runtime/core/kernels)
