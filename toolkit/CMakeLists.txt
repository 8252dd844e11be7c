# What toolkit/ needs beyond its layers.

# The one header below the library's interface that it sees: a .pb file is decoded as a model's weights are.
set(exception ${PROJECT_BINARY_DIR}/layers/onnxrun_toolkit/graph/onnx)
file(MAKE_DIRECTORY ${exception})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/engine/graph/onnx/tensor_proto.h ${exception}/tensor_proto.h SYMBOLIC)

# These are loaded when a file first needs them: see system/shared_library.h.
foreach(name turbojpeg tiff webpdemux sndfile soxr)
  string(TOUPPER ${name}_LIBRARY variable)
  find_library(${variable} ${name} REQUIRED)
  file(REAL_PATH ${${variable}} location)
  string(REGEX MATCH "lib${name}\\.so\\.[0-9]+" soname ${location})
  target_compile_definitions(onnxrun_toolkit PRIVATE ${variable}="${soname}")
  add_library(codec_${name} SHARED IMPORTED GLOBAL)
  set_target_properties(codec_${name} PROPERTIES IMPORTED_LOCATION ${location} IMPORTED_SONAME ${soname})
  if(NOT location MATCHES "^(/usr)?/lib(64)?/")
    set_property(GLOBAL APPEND PROPERTY ONNXRUN_CODECS codec_${name})
  endif()
endforeach()
target_link_libraries(onnxrun_toolkit PRIVATE ${CMAKE_DL_LIBS})
