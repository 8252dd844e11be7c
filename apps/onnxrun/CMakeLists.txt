file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(sources)
  add_executable(onnxrun_program ${sources})
  set_target_properties(onnxrun_program PROPERTIES OUTPUT_NAME onnxrun)
  target_include_directories(onnxrun_program PRIVATE .)
  target_link_libraries(onnxrun_program PRIVATE onnxrun_engine CLI11::CLI11 spdlog::spdlog
                                                nlohmann_json::nlohmann_json)
endif()
