# libFuzzer targets, which scripts/fuzz builds and runs. Other builds only compile them, to keep them current.

# Built in full, these layers would take longer to compile than to fuzz.
if(ONNXRUN_FUZZ)
  target_compile_definitions(onnxrun_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)
  foreach(layer kernels ops optimize plan runtime)
    target_compile_options(onnxrun_${layer} PRIVATE -O0)
    target_precompile_headers(onnxrun_${layer} PRIVATE <algorithm> <cmath> <functional> <map> <memory> <variant>)
  endforeach()
endif()

# add_fuzzer(NAME [LAYERS layer...] [SOURCES file...]): each links no more than it needs, to be quick to build.
function(add_fuzzer name)
  cmake_parse_arguments(fuzzer "" "" "LAYERS;SOURCES" ${ARGN})
  if(ONNXRUN_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp ${fuzzer_SOURCES})
    list(TRANSFORM fuzzer_LAYERS PREPEND onnxrun_)
    target_link_libraries(fuzz_${name} PRIVATE ${fuzzer_LAYERS})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${name}.cpp)
  endif()
  target_include_directories(fuzz_${name} PRIVATE .. ../.. ../../engine ../../include)
  target_link_libraries(fuzz_${name} PRIVATE fmt::fmt)
endfunction()

add_fuzzer(wire_scan LAYERS core SOURCES ../../engine/graph/onnx/wire_scan.cpp)
add_fuzzer(model LAYERS engine)
add_fuzzer(npy LAYERS engine toolkit)
add_fuzzer(npz LAYERS engine toolkit)
add_fuzzer(list LAYERS engine toolkit)
add_fuzzer(table LAYERS engine toolkit)
