# Where a host call comes from.
cudamem_add_folder(USES runtime/backend
  LIBRARIES cudamem_backtrace)
