# The plugin, and what only clang's output needs.
cudamem_add_folder(NAME cudamem_pass TYPE MODULE USES pass/pipeline pass/host)
set_target_properties(cudamem_pass PROPERTIES DEFINE_SYMBOL ""
  PREFIX "" OUTPUT_NAME pass LIBRARY_OUTPUT_DIRECTORY ${CUDAMEM_PLUGIN_DIR})
