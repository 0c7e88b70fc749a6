# Every layout that the pass, device code and the runtime share.
cudamem_add_folder()
