cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)

find_package(gpuprep 0.1 REQUIRED)
find_package(Threads REQUIRED)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
link_libraries(gpuprep::gpuprep)

# The old string ABI shows that no C++ type crosses into the library.
add_executable(consumer main.cpp)
target_compile_definitions(consumer PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
target_link_libraries(consumer Threads::Threads ${CMAKE_DL_LIBS})

add_executable(plain plain.c)
