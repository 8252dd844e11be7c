# The engine is a stack of layers, one to a folder. `onnxrun_engine` links them all.

add_library(onnxrun_engine INTERFACE)

# A layer's include path holds links to its own folder and to those it USES, and to no other, so an include
# against the order of the layers does not compile.
function(add_layer name)
  cmake_parse_arguments(layer "" "" "USES;LIBRARIES" ${ARGN})
  set(visible ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${visible})
  foreach(folder ${name} ${layer_USES})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/engine/${folder} ${visible}/${folder} SYMBOLIC)
  endforeach()

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  # Objects rather than an archive: nothing refers to an operator's file but the rows that it adds to the table.
  add_library(onnxrun_${name} OBJECT ${sources})
  target_include_directories(onnxrun_${name} PRIVATE ${visible} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(onnxrun_${name} PRIVATE fmt::fmt ${layer_LIBRARIES})
  target_link_libraries(onnxrun_engine INTERFACE $<TARGET_OBJECTS:onnxrun_${name}> $<LINK_ONLY:onnxrun_${name}>)
endfunction()

target_include_directories(onnxrun_engine INTERFACE ${PROJECT_SOURCE_DIR}/engine ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(onnxrun_engine INTERFACE fmt::fmt)
