# PyTorch's allocator as far as we meet it, under its library's name.
add_library(fake_c10 SHARED fake_c10.cpp)
set_target_properties(fake_c10 PROPERTIES OUTPUT_NAME c10_cuda CXX_VISIBILITY_PRESET default)
target_link_libraries(fake_c10 PRIVATE fake_cuda)

cudamem_add_python_tests(adapters_test.py frameworks_test.py origins_test.py wheel_test.py)
