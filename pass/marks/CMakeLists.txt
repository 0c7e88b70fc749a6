# Keeps each access's source line and verdict with it through the optimiser.
cudamem_add_folder(USES pass/analysis)
