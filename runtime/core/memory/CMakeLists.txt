# The map of allocations, and the device's copy of it.
cudamem_add_folder(USES runtime/core/stacks runtime/core/streams runtime/device)
