# The code is a stack of layers, one to a folder. `onnxrun_engine` links those under engine/.

add_library(onnxrun_engine INTERFACE)
target_include_directories(onnxrun_engine INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(onnxrun_engine INTERFACE fmt::fmt)

# The target's include path holds links to these layers and to no other, so an include against the order of the
# layers does not compile.
function(show_layers target)
  set(visible ${PROJECT_BINARY_DIR}/layers/${target})
  file(REMOVE_RECURSE ${visible})
  file(MAKE_DIRECTORY ${visible})
  foreach(layer ${ARGN})
    file(CREATE_LINK ${folder_of_${layer}} ${visible}/${layer} SYMBOLIC)
  endforeach()
  target_include_directories(${target} PRIVATE ${visible} ${PROJECT_SOURCE_DIR}/include)
endfunction()

# add_layer(FOLDER [USES layer...] [LIBRARIES library...] [WITHOUT subfolder]) makes the target onnxrun_NAME.
function(add_layer folder)
  cmake_parse_arguments(layer "" WITHOUT "USES;LIBRARIES" ${ARGN})
  cmake_path(GET folder FILENAME name)
  set(folder_of_${name} ${PROJECT_SOURCE_DIR}/${folder})
  set(folder_of_${name} ${folder_of_${name}} PARENT_SCOPE)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder_of_${name}}/*.cpp)
  if(layer_WITHOUT)
    file(GLOB left_out ${folder_of_${name}}/${layer_WITHOUT}/*.cpp)
    list(REMOVE_ITEM sources ${left_out})
  endif()
  # Objects rather than an archive: nothing refers to an operator's file but the rows that it adds to the table.
  add_library(onnxrun_${name} OBJECT ${sources})
  compile_by_folder(onnxrun_${name})
  show_layers(onnxrun_${name} ${name} ${layer_USES})
  target_link_libraries(onnxrun_${name} PRIVATE fmt::fmt ${layer_LIBRARIES})
  if(folder MATCHES "^engine/")
    target_link_libraries(onnxrun_engine INTERFACE $<TARGET_OBJECTS:onnxrun_${name}> $<LINK_ONLY:onnxrun_${name}>)
  endif()
endfunction()
