# From IR to a launch proof.
cudamem_add_folder(USES pass/marks runtime/proof)
