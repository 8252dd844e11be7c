cmake_minimum_required(VERSION 3.25)
project(onnxrun VERSION 1.0.0 LANGUAGES CXX)

option(ONNXRUN_TESTS "Build the unit tests" ON)
option(ONNXRUN_UNITY "Compile each folder as one unit: quicker from nothing, slower after an edit" ON)
option(ONNXRUN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ONNXRUN_FUZZ "Build the libFuzzer targets; needs clang" OFF)
option(ONNXRUN_KERNELS_ONLY "Build only the kernels and their tests, which need few libraries" OFF)

include(cmake/Compiler.cmake)
include(cmake/Layers.cmake)
if(ONNXRUN_TESTS)
  enable_testing()
endif()

find_package(Threads REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(fmt 11 CONFIG REQUIRED)
add_layer(engine/core LIBRARIES Threads::Threads)

# On aarch64 our own kernels serve for everything.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_layer(engine/kernels USES core LIBRARIES hwy::hwy WITHOUT onednn)
else()
  find_package(dnnl CONFIG REQUIRED)
  add_layer(engine/kernels USES core LIBRARIES DNNL::dnnl hwy::hwy WITHOUT no_onednn)
endif()
# Otherwise a short loop's speed depends on where the linker puts it, by up to a fifth on AMD's cores.
target_compile_options(onnxrun_kernels PRIVATE -falign-loops=32)

if(ONNXRUN_KERNELS_ONLY)
  add_subdirectory(tests)
  return()
endif()

find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX 1.22 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

add_layer(engine/memory USES core)
add_layer(engine/graph USES core LIBRARIES ONNX::onnx protobuf::libprotobuf)
add_layer(engine/ops USES core graph kernels LIBRARIES ${RE2_LIBRARY})
set_target_properties(onnxrun_ops PROPERTIES UNITY_BUILD_UNIQUE_ID kRows) # renames the kRows that ends each file
add_layer(engine/optimize USES core graph kernels ops)
add_layer(engine/plan USES core memory graph kernels ops optimize)
add_layer(engine/runtime USES core memory graph kernels ops optimize plan)
target_compile_definitions(onnxrun_runtime PRIVATE ONNXRUN_VERSION="${PROJECT_VERSION}")
add_layer(toolkit USES core
          LIBRARIES ONNX::onnx protobuf::libprotobuf JPEG::JPEG PNG::PNG ${ZIP_LIBRARY} ZLIB::ZLIB
                    nlohmann_json::nlohmann_json)

add_subdirectory(toolkit)
add_subdirectory(apps/onnxrun)
include(cmake/Install.cmake)

if(ONNXRUN_TESTS)
  add_subdirectory(tests)
endif()
