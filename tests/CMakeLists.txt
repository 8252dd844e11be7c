# One program of unit tests for each folder that has any: `build/core_tests`, `build/kernels_tests` and so on.

find_package(GTest CONFIG REQUIRED)

if(ONNXRUN_KERNELS_ONLY)
  set(folders kernels)
  set(support support/samples.cpp)
else()
  set(folders core memory graph kernels ops optimize plan runtime toolkit api)
  file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
endif()
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC . .. ../engine ../include)
target_compile_definitions(test_support PUBLIC TEST_DIR="tests")
target_link_libraries(test_support PUBLIC fmt::fmt hwy::hwy GTest::gtest GTest::gmock)

foreach(folder ${folders})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_tests ${sources})
    compile_by_folder(${folder}_tests)
    target_compile_options(${folder}_tests PRIVATE -Og)
    target_link_libraries(${folder}_tests PRIVATE test_support onnxrun_engine GTest::gtest_main)
    add_test(NAME ${folder} COMMAND ${folder}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()
if(ONNXRUN_KERNELS_ONLY)
  return()
endif()

target_link_libraries(toolkit_tests PRIVATE onnxrun_toolkit)
target_link_libraries(api_tests PRIVATE onnxrun_c)

# For scripts/races. The layers that hold shared state are compiled again with ThreadSanitizer; the others, which only
# compute on what they are handed, are linked as they are.
add_executable(race_tests EXCLUDE_FROM_ALL api/concurrency_test.cpp core/threads_test.cpp)
foreach(layer core memory plan runtime)
  get_target_property(sources onnxrun_${layer} SOURCES)
  target_sources(race_tests PRIVATE ${sources})
endforeach()
compile_by_folder(race_tests)
target_link_libraries(race_tests PRIVATE onnxrun_graph onnxrun_kernels onnxrun_ops onnxrun_optimize fmt::fmt
                                         GTest::gtest_main)
target_include_directories(race_tests PRIVATE . ../engine ../include)
target_compile_definitions(race_tests PRIVATE ONNXRUN_VERSION="${PROJECT_VERSION}")
target_compile_options(race_tests PRIVATE -Og -g1 -fsanitize=thread)
target_link_options(race_tests PRIVATE -fsanitize=thread)
set_target_properties(race_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(example ../examples/count.cpp)
target_link_libraries(example PRIVATE onnxrun::onnxrun)
add_executable(example_operator ../examples/own_operator.cpp)
target_link_libraries(example_operator PRIVATE onnxrun::onnxrun)

add_subdirectory(fuzz)
