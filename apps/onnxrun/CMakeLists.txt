file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnxrun_program ${sources})
compile_by_folder(onnxrun_program)
set_target_properties(onnxrun_program PROPERTIES OUTPUT_NAME onnxrun)
target_include_directories(onnxrun_program PRIVATE .)
show_layers(onnxrun_program core toolkit)
target_link_libraries(onnxrun_program PRIVATE onnxrun_engine onnxrun_toolkit CLI11::CLI11
                                              spdlog::spdlog nlohmann_json::nlohmann_json)

# The hot loops are all in the engine, and this takes a third off the time to compile.
if(NOT ONNXRUN_SANITIZE)
  target_compile_options(onnxrun_program PRIVATE -O1)
endif()
