# One program of unit tests for each folder that has any: `build/core_tests`, `build/kernels_tests` and so on.

find_package(GTest CONFIG REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC . .. ../engine ../include)
target_compile_definitions(test_support PUBLIC TEST_DIR="tests")
target_link_libraries(test_support PUBLIC fmt::fmt hwy::hwy GTest::gtest GTest::gmock)

foreach(folder core memory graph kernels ops optimize plan runtime toolkit api)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_tests ${sources})
    target_compile_options(${folder}_tests PRIVATE -O1)
    target_link_libraries(${folder}_tests PRIVATE test_support onnxrun_engine GTest::gtest_main)
    add_test(NAME ${folder} COMMAND ${folder}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()
target_link_libraries(toolkit_tests PRIVATE onnxrun_toolkit)

add_executable(example ../examples/count.cpp)
target_link_libraries(example PRIVATE onnxrun::onnxrun)

add_subdirectory(fuzz)
