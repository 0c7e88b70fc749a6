# How far streams have got, and which are being captured.
cudamem_add_folder(USES runtime/backend)
