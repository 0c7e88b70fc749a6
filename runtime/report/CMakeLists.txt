# Findings, their wording, JSON and suppressions: all that `cudamem report` needs.
cudamem_add_folder(USES runtime/support
  LIBRARIES nlohmann_json::nlohmann_json LLVMDemangle)
# LLVMDemangle is a small static library, so a checked program still runs without LLVM.
target_include_directories(cudamem_runtime_report SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
