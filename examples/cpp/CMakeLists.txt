# cmake -S . -B build -DCMAKE_PREFIX_PATH=GPUPREP_PREFIX -DTENSORFLOW_ROOT=FOLDER && cmake --build build
#
# FOLDER is a prefix that holds libtensorflow, or a wheel's site-packages/tensorflow.
cmake_minimum_required(VERSION 3.18)
project(matmul CXX)

find_package(gpuprep REQUIRED)
set(places HINTS ${TENSORFLOW_ROOT} PATH_SUFFIXES include lib REQUIRED)
find_path(TENSORFLOW_INCLUDE tensorflow/c/c_api.h ${places})
find_library(TENSORFLOW_LIBRARY NAMES tensorflow libtensorflow_cc.so.2 ${places})
find_library(TENSORFLOW_FRAMEWORK NAMES tensorflow_framework libtensorflow_framework.so.2 ${places})

add_executable(matmul matmul.cpp)
target_include_directories(matmul SYSTEM PRIVATE ${TENSORFLOW_INCLUDE})
target_link_libraries(matmul PRIVATE gpuprep::gpuprep ${TENSORFLOW_LIBRARY} ${TENSORFLOW_FRAMEWORK})
# conda's libtensorflow needs a newer libstdc++ than the compiler's, and finds it by itself at run time.
target_link_options(matmul PRIVATE LINKER:--allow-shlib-undefined)
