
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/sim/CMakeLists.txt)
  add_subdirectory(sim)
endif()
add_subdirectory(loader)
if(CMAKE_CROSSCOMPILING) # GoogleTest is installed for this processor alone.
  return()
endif()
find_package(GTest REQUIRED)
add_subdirectory(unit)
add_subdirectory(advice)
add_subdirectory(readers)
add_subdirectory(fuzz)
add_subdirectory(cpp)
