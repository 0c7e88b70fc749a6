# Sites, and the descriptions that the runtime reads.
cudamem_add_folder(USES pass/prove)
