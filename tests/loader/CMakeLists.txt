add_executable(ask_model ask_model.cpp)
target_compile_options(ask_model PRIVATE -O0)
target_link_libraries(ask_model PRIVATE gpuprep_engine gpuprep_standalone)
set_target_properties(ask_model PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)

# The tests compile these themselves, free of any sanitizer. They are named here for clang-tidy.
add_library(tiny_sources OBJECT EXCLUDE_FROM_ALL ask_glibc.c library.c)
