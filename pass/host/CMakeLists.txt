# The host half.
cudamem_add_folder(USES pass/ir)
