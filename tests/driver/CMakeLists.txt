cudamem_add_python_tests(clang_test.py cudamem_test.py device_code_test.py install_test.py
  instrument_test.py nvcc_test.py other_tools_test.py process_test.py)

# It builds the whole product a second time.
set_property(TEST install_test.Installing.test_fetched_from_git_by_a_users_project
  APPEND PROPERTY LABELS slow)
