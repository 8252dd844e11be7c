# cmake -S examples -B build-example -DCMAKE_PREFIX_PATH=WHERE_ONNXRUN_IS_INSTALLED && cmake --build build-example
cmake_minimum_required(VERSION 3.16)
project(count LANGUAGES CXX)

find_package(onnxrun 1.0 REQUIRED)

add_executable(count count.cpp)
target_link_libraries(count PRIVATE onnxrun::onnxrun)

add_executable(own_operator own_operator.cpp)
target_link_libraries(own_operator PRIVATE onnxrun::onnxrun)
