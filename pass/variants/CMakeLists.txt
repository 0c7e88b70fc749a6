# A kernel's variants, and their register budgets.
cudamem_add_folder(USES pass/bounds)
