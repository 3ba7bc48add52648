# The stand-in drivers. They are C, so that loading one never pins a libstdc++ in the process under test.
cmake_minimum_required(VERSION 3.18)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(gpuprep_sim C)
else()
  enable_language(C)
endif()

# The stand-ins are loaded by programs that carry no sanitizer run-time, so they take none of the project's flags.
# That also makes them the same bytes in every build folder, and the lab keeps its answers by those bytes.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
set(CMAKE_C_FLAGS "-O1 -Wall -Wextra -Wno-unused-parameter -fvisibility=hidden -D_GNU_SOURCE")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_C_FLAGS_${build_type} "")
set(CMAKE_SHARED_LINKER_FLAGS "-Wl,-Bsymbolic -Wl,--no-undefined")
set(CMAKE_EXE_LINKER_FLAGS "")
set(CMAKE_C_STANDARD 11)
set(CMAKE_SKIP_RPATH ON)
set(sim_dir ${CMAKE_BINARY_DIR}/sim)

add_custom_target(sim ALL)

function(sim_library target folder name soname)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${sim_dir}/${folder} OUTPUT_NAME ${name}
                                             PREFIX "" SUFFIX "" NO_SONAME ON)
  target_link_options(${target} PRIVATE -Wl,-soname,${soname})
  target_link_libraries(${target} PRIVATE pthread dl)
  add_dependencies(sim ${target})
endfunction()

set(cuda_sources machine.c visible.c cuda_device.c cuda_context.c cuda_lookup.c cuda_memory.c cuda_module.c gpu_code.c)
sim_library(sim_cuda driver libcuda.so.1 libcuda.so.1 ${cuda_sources})
sim_library(sim_nvml driver libnvidia-ml.so.1 libnvidia-ml.so.1 machine.c nvml.c)
sim_library(sim_cuda_minimal minimal libcuda.so.1 libcuda.so.1 ${cuda_sources})
sim_library(sim_nvml_minimal minimal libnvidia-ml.so.1 libnvidia-ml.so.1 machine.c nvml.c)
target_compile_definitions(sim_cuda_minimal PRIVATE SIM_MINIMAL)
target_compile_definitions(sim_nvml_minimal PRIVATE SIM_MINIMAL)
sim_library(sim_cuda_stub stub libcuda.so.1 libcuda.so.1 stub.c)
sim_library(sim_runtime runtime libsimrt.so libsimrt.so runtime.c runtime_launch.c runtime_static.c)
target_compile_options(sim_runtime PRIVATE -O2)

sim_library(sim_kfd amd libsimkfd.so libsimkfd.so kfd.c kfd_drm.c)
target_include_directories(sim_kfd PRIVATE .)

add_executable(sim_enter enter.c)
set_target_properties(sim_enter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${sim_dir} OUTPUT_NAME enter)
add_dependencies(sim sim_enter)
