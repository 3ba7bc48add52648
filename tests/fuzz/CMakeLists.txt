# Without the sanitizers the readers are only named, for clang-tidy.
if(GPUPREP_SANITIZE)
  add_executable(fuzz_readers readers.cpp)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_readers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
else()
  add_library(fuzz_readers OBJECT EXCLUDE_FROM_ALL readers.cpp)
endif()
target_link_libraries(fuzz_readers PRIVATE gpuprep_engine)
