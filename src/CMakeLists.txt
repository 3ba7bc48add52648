set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The preloader is built on its own and carried inside the engine, which writes it into a link folder when needed.
add_library(gpuprep_preloader MODULE launch/preloader.c)
target_compile_options(gpuprep_preloader PRIVATE -Os -fno-sanitize=all)
target_link_options(gpuprep_preloader PRIVATE -s -fno-sanitize=all LINKER:--as-needed)
target_link_libraries(gpuprep_preloader PRIVATE ${CMAKE_DL_LIBS})
add_custom_command(
  OUTPUT preloader.inc
  COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:gpuprep_preloader> -DOUTPUT=preloader.inc -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS gpuprep_preloader)

add_library(gpuprep_engine STATIC preloader.inc)
gpuprep_add_folders(gpuprep_engine base model loader host frameworks diagnosis logs plan lease launch engine report)
set_source_files_properties(base/format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(gpuprep_engine PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(gpuprep_engine PUBLIC GPUPREP_VERSION="${PROJECT_VERSION}")
target_compile_options(gpuprep_engine PUBLIC -Wall -Wextra -Wshadow -ffunction-sections -fdata-sections
                                             $<$<BOOL:${GPUPREP_WERROR}>:-Werror>)
target_link_libraries(gpuprep_engine PUBLIC gpuprep_headers ${CMAKE_DL_LIBS})

# glibc is the only run-time dependency: the libstdc++ on a user's path may be the very thing that is broken.
add_library(gpuprep_standalone INTERFACE)
target_link_options(gpuprep_standalone INTERFACE -static-libstdc++ -static-libgcc LINKER:--gc-sections
                    LINKER:--exclude-libs,ALL LINKER:--as-needed)

add_executable(gpuprep_cli)
gpuprep_add_folders(gpuprep_cli cli)
# CLI11 is slow to compile and runs once.
set_source_files_properties(cli/invocation.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O1)
set_target_properties(gpuprep_cli PROPERTIES OUTPUT_NAME gpuprep RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
target_link_libraries(gpuprep_cli PRIVATE gpuprep_engine gpuprep_standalone)
