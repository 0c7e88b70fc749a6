# The runtime evaluates proofs at launch, and the pass uses the same solver at compile time.
cudamem_add_folder()
target_precompile_headers(cudamem_runtime_proof PRIVATE ${CUDAMEM_STANDARD_HEADERS})
