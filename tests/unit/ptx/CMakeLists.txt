cudamem_add_unit_test(ptx_test SOURCES syntax_test.cpp LIBRARIES cudamem_pass_ptx LLVM)
