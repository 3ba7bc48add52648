add_executable(print_advice print_advice.cpp ../unit/fs/memory_filesystem.cpp)
target_include_directories(print_advice PRIVATE ../unit)
target_link_libraries(print_advice PRIVATE gpuprep_engine gpuprep_standalone)
set_target_properties(print_advice PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
