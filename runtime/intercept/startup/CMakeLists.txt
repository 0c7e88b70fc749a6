# Starts the sanitizer, and sees it through forks and endings.
cudamem_add_folder(USES runtime/intercept/handlers)
