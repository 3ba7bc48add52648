# The tests build this against an installed prefix. The target is here for clang-tidy and editors.
add_executable(cpp_consumer EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(cpp_consumer PRIVATE gpuprep::gpuprep ${CMAKE_DL_LIBS})
