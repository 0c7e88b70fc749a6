# lib/libcudamem_cpu.so, which the runtime loads to run kernels without a GPU.
cudamem_add_folder(NAME cudamem_cpu TYPE MODULE USES runtime/cpu/api)
target_link_options(cudamem_cpu PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(cudamem_cpu PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
