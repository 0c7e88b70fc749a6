# What becomes of allocations, copies, launches, graphs and errors.
cudamem_add_folder(USES runtime/core/state)
