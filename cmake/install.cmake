# pip puts a wheel's data in the environment's prefix, where man and bash look too.
set(share ${CMAKE_INSTALL_DATAROOTDIR})
if(SKBUILD)
  set(share ${SKBUILD_DATA_DIR}/share)
endif()
install(FILES share/gpuprep.bash DESTINATION ${share}/bash-completion/completions RENAME gpuprep)
install(FILES share/_gpuprep DESTINATION ${share}/zsh/site-functions)
install(FILES share/gpuprep.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES share/gpuprep.1 DESTINATION ${share}/man/man1)

# A wheel holds the Python package, the library inside it, and the executable as a script.
if(SKBUILD)
  install(TARGETS gpuprep_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS gpuprep LIBRARY DESTINATION gpuprep)
  return()
endif()

# A prefix holds the executable, the library, its headers and the CMake package.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gpuprep)
write_basic_package_version_file(gpuprep-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS gpuprep_cli)
install(TARGETS gpuprep EXPORT gpuprep)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/gpuprep TYPE INCLUDE)
install(EXPORT gpuprep NAMESPACE gpuprep:: FILE gpuprep-targets.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_SOURCE_DIR}/cmake/gpuprep-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/gpuprep-config-version.cmake
        DESTINATION ${package_folder})
