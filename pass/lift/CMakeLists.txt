# From PTX to IR.
cudamem_add_folder(USES pass/prove)
