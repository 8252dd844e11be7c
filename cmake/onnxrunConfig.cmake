# Read by find_package(onnxrun). Gives the target onnxrun::onnxrun.

if(TARGET onnxrun::onnxrun)
  return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/onnxrunTargets.cmake")

# A process has one libstdc++, which must be the newer of the compiler's and the one that came with onnxrun.
function(onnxrun_use_newer_libstdcxx)
  get_filename_component(bundled "${CMAKE_CURRENT_LIST_DIR}/../../onnxrun/libstdc++.so.6" REALPATH)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libstdc++.so.6 OUTPUT_VARIABLE own
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  get_filename_component(own "${own}" REALPATH)
  string(REGEX MATCH "[0-9][0-9.]*$" bundled_version "${bundled}")
  string(REGEX MATCH "[0-9][0-9.]*$" own_version "${own}")
  if(EXISTS "${bundled}" AND bundled_version VERSION_GREATER own_version)
    set_property(TARGET onnxrun::onnxrun APPEND PROPERTY INTERFACE_LINK_LIBRARIES "${bundled}")
  endif()
endfunction()
onnxrun_use_newer_libstdcxx()
