add_executable(ask_readers ask_readers.cpp)
target_compile_options(ask_readers PRIVATE -O0)
target_link_libraries(ask_readers PRIVATE gpuprep_engine gpuprep_standalone)
set_target_properties(ask_readers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
