# Language, warnings and build speed, for every target.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# Compiles each folder of the target's sources as one unit, since reading the standard headers takes longer than
# compiling a typical file. A name must therefore be unique in its folder, even in an unnamed namespace.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ONNXRUN_UNITY} UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>) # meant for headers
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    # The first includes the file again for each instruction set, and the second must come before fmt is used.
    file(STRINGS ${source} stands_alone REGEX "^#include <(hwy/foreach_target|fmt/format).h>")
    if(NOT stands_alone)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME name)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
    endif()
  endforeach()
endfunction()

# ONNX's integers wrap around. A multiply-add is fused only where a kernel asks for one, so that results are
# the same from every compiler.
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers -fwrapv -ffp-contract=off)
add_link_options(-Wl,--as-needed)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Each kernel is compiled once, for Armv8.0; the 8-bit products find their extensions at run time.
  add_compile_definitions(HWY_COMPILE_ONLY_STATIC)
  add_compile_options(-fsigned-char -Wno-psabi) # as on x86-64, so that text compares and sorts alike
elseif(ONNXRUN_SANITIZE)
  # One instruction set, for a third of the time to compile. The others are made from the same source.
  add_compile_definitions(HWY_COMPILE_ONLY_STATIC)
  add_compile_options(-march=haswell -maes)
else()
  # Each kernel is compiled for AVX-512, AVX2 and the x86-64 baseline; more targets cost build time and gain nothing.
  add_compile_definitions(
    "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")
endif()

if(ONNXRUN_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -DNDEBUG")
  add_compile_definitions(ONNXRUN_CHECKED)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  # With these checks every vector stays in memory, and GCC takes minutes over one unrolled kernel. A null pointer or
  # an overrun is caught without them.
  add_compile_options(-fno-sanitize-address-use-after-scope -fno-sanitize=null,object-size)
  add_link_options(-fsanitize=address,undefined)
endif()

if(ONNXRUN_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
