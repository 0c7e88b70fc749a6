# What is accessed, where pointers come from and which loops may not end. Changes nothing.
cudamem_add_folder(USES pass/ir pass/ptx)
