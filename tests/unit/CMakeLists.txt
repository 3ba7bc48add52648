# One folder of tests for each folder of src.
add_executable(unit_tests)
gpuprep_add_folders(unit_tests base fs model knowledge loader python vendors vendors/amd vendors/nvidia packages rules repair logs sharing launch fix engine report compare)
target_include_directories(unit_tests PRIVATE .)
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE gpuprep_engine GTest::gtest_main GTest::gmock)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
