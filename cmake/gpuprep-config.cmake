# find_package(gpuprep) gives the target gpuprep::gpuprep.
include(${CMAKE_CURRENT_LIST_DIR}/gpuprep-targets.cmake)
