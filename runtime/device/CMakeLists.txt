# The device library. pass/bounds compiles it, and the host shares its lookups.
cudamem_add_folder(USES runtime/abi)
