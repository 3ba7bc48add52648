# Assembles an importable package in python/ under the build folder. This needs no interpreter.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} gpuprep/*.py gpuprep/py.typed)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/gpuprep)
foreach(module IN LISTS modules)
  add_custom_command(
    OUTPUT ${module}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${module}
    DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${module})
  list(APPEND copies ${CMAKE_CURRENT_BINARY_DIR}/${module})
endforeach()
add_custom_command(
  OUTPUT gpuprep/libgpuprep.so
  COMMAND ${CMAKE_COMMAND} -E create_symlink ../../lib/$<TARGET_FILE_NAME:gpuprep> gpuprep/libgpuprep.so
  DEPENDS gpuprep)
add_custom_target(gpuprep_python ALL DEPENDS ${copies} gpuprep/libgpuprep.so)
