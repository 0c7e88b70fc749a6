# What each intercepted call means, however it reaches us.
cudamem_add_folder(USES runtime/core runtime/cuda)
