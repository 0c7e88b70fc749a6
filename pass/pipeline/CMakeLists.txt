# The stages of the device pass, in their order.
cudamem_add_folder(USES pass/variants)
