# The Python package, as pip and scripts/module build it. The engine is not compiled here: scripts/build fetches its
# compiler and libraries and builds it in the repository's own build/, so a checkout that is built is not built again.
cmake_minimum_required(VERSION 3.26)

set(ONNXRUN_ABI3_HEADERS "" CACHE PATH "Python 3.12's headers, to add a module for 3.12 and later to that for 3.11")
set(ONNXRUN_LICENCES "" CACHE PATH "A folder of the bundled libraries' licences")

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
cmake_path(GET root PARENT_PATH root)
set(build_script ${CMAKE_COMMAND} -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE ${root}/scripts/build)
execute_process(COMMAND ${build_script} build.ninja COMMAND_ERROR_IS_FATAL ANY)
load_cache(${root}/build READ_WITH_PREFIX engine_ CMAKE_CXX_COMPILER CMAKE_COMMAND CMAKE_READELF CCACHE)
set(CMAKE_CXX_COMPILER ${engine_CMAKE_CXX_COMPILER})

project(onnxrun_python LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(engine_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${root} CCACHE_NOHASHDIR=1 ${engine_CCACHE})
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import nanobind; print(nanobind.__path__[0], end='')"
                OUTPUT_VARIABLE nanobind COMMAND_ERROR_IS_FATAL ANY)

set(library ${root}/build/libonnxrun.so)
add_custom_target(engine COMMAND ${build_script} BYPRODUCTS ${library} USES_TERMINAL)

# nanobind_add_module serves one Python at a time, and the wheel has two modules.
function(add_module suffix headers)
  add_library(${suffix} MODULE core/interpreter.cpp core/module.cpp core/values.cpp ${nanobind}/src/nb_combined.cpp)
  set_target_properties(${suffix} PROPERTIES PREFIX "_core.")
  target_include_directories(${suffix} PRIVATE ${root}/include)
  target_include_directories(${suffix} SYSTEM PRIVATE ${headers} ${Python_NumPy_INCLUDE_DIRS} ${nanobind}/include
                                                      ${nanobind}/ext/robin_map/include)
  target_compile_definitions(${suffix} PRIVATE NB_COMPACT_ASSERTIONS NB_DOMAIN=onnxrun ${ARGN})
  target_compile_options(${suffix} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -fno-strict-aliasing
                                           -ffunction-sections)
  target_link_options(${suffix} PRIVATE -s LINKER:--gc-sections)
  target_link_libraries(${suffix} PRIVATE ${library})
  add_dependencies(${suffix} engine)
  install(CODE "file(COPY_FILE \"$<TARGET_FILE:${suffix}>\" \"\${package}/$<TARGET_FILE_NAME:${suffix}>\")")
endfunction()

install(DIRECTORY onnxrun DESTINATION . PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${root}/models DESTINATION onnxrun FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE
                                                                    PATTERN samples EXCLUDE)
install(CODE "set(package \"\${CMAKE_INSTALL_PREFIX}/onnxrun\")")
add_module(${Python_SOABI} "${Python_INCLUDE_DIRS}")
if(ONNXRUN_ABI3_HEADERS)
  add_module(abi3 ${ONNXRUN_ABI3_HEADERS} Py_LIMITED_API=0x030C0000)
endif()

string(REGEX REPLACE "readelf$" "" tool_prefix ${engine_CMAKE_READELF})
set(tree ${PROJECT_BINARY_DIR}/tree)
install(CODE "file(REMOVE_RECURSE \"${tree}\")
              execute_process(COMMAND \"${engine_CMAKE_COMMAND}\" --install \"${root}/build\" --prefix \"${tree}\" --strip
                              OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
              execute_process(COMMAND \"${Python_EXECUTABLE}\" \"${PROJECT_SOURCE_DIR}/bundle.py\" \"${tree}\"
                                      \"\${package}\" \"${tool_prefix}\" COMMAND_ERROR_IS_FATAL ANY)")

if(SKBUILD)
  install(PROGRAMS onnxrun-command RENAME onnxrun DESTINATION ${SKBUILD_SCRIPTS_DIR})
  if(ONNXRUN_LICENCES)
    install(DIRECTORY ${ONNXRUN_LICENCES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled)
  endif()
endif()
