cudamem_add_unit_test(proof_test
  SOURCES interpreter.cpp kernel_text.cpp launch_proof_test.cpp planned_kernel.cpp random_ir.cpp
    reach_test.cpp soundness_test.cpp
  LIBRARIES cudamem_pass_prove LLVM HEADERS_FROM cudamem_pass_ir)
