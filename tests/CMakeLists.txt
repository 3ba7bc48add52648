find_package(GTest REQUIRED)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/sim/CMakeLists.txt)
  add_subdirectory(sim)
endif()
add_subdirectory(unit)
add_subdirectory(loader)
add_subdirectory(fuzz)
add_subdirectory(cpp)
