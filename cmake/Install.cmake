# The shared library, and what `cmake --install` puts where. The result can be moved as a whole: libraries that are
# not the system's are copied to lib/onnxrun, and found by relative paths.

set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries are installed")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
file(GLOB c_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bindings/c/*.cpp)
add_library(onnxrun_c OBJECT ${c_sources})
show_layers(onnxrun_c) # none: it is written on the public header
add_library(onnxrun_library SHARED)
add_dependencies(onnxrun_program onnxrun_library) # so that whatever builds the program can be installed
add_library(onnxrun::onnxrun ALIAS onnxrun_library)
target_link_libraries(onnxrun_library PRIVATE onnxrun_c onnxrun_engine)
target_link_options(onnxrun_library PRIVATE LINKER:--version-script=${exports}
                                            LINKER:-z,nodelete) # its workers never end
target_compile_features(onnxrun_library INTERFACE cxx_std_17)
target_include_directories(onnxrun_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(onnxrun_library PROPERTIES OUTPUT_NAME onnxrun EXPORT_NAME onnxrun LINK_DEPENDS ${exports}
                                                 VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

install(CODE "if(POLICY CMP0207)\n cmake_policy(SET CMP0207 NEW)\n endif()") # normalises the libraries' paths
set(bundle ${CMAKE_INSTALL_LIBDIR}/onnxrun)
install(TARGETS onnxrun_program RUNTIME_DEPENDENCY_SET dependencies)
install(TARGETS onnxrun_library EXPORT onnxrunTargets RUNTIME_DEPENDENCY_SET dependencies
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
get_property(codecs GLOBAL PROPERTY ONNXRUN_CODECS) # loaded by name, so no search finds them
if(codecs)
  install(IMPORTED_RUNTIME_ARTIFACTS ${codecs} RUNTIME_DEPENDENCY_SET dependencies LIBRARY DESTINATION ${bundle})
endif()
install(RUNTIME_DEPENDENCY_SET dependencies DESTINATION ${bundle}
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so"
        POST_EXCLUDE_REGEXES "^(/usr)?/lib(64)?/")

# The search path is linked long, and cut down on install. CMake's own way would leave in the folder that conda's
# compiler adds, and would pad the built program's path with empty entries, which mean the working folder.
function(search_only_the_bundle target folder)
  file(RELATIVE_PATH relative ${CMAKE_INSTALL_FULL_${folder}} ${CMAKE_INSTALL_FULL_LIBDIR}/onnxrun)
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON
                                             INSTALL_RPATH "$ORIGIN/${relative};$<TARGET_FILE_DIR:hwy::hwy>")
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags) # LD_LIBRARY_PATH must not come first
  install(CODE "set(binary \"${CMAKE_INSTALL_${folder}}/$<TARGET_FILE_NAME:${target}>\")
                cmake_path(ABSOLUTE_PATH binary BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
                file(RPATH_SET FILE \"\$ENV{DESTDIR}\${binary}\" NEW_RPATH \"$ORIGIN/${relative}\")")
endfunction()
search_only_the_bundle(onnxrun_program BINDIR)
search_only_the_bundle(onnxrun_library LIBDIR)

install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC OPTIONAL)
install(FILES docs/onnxrun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES apps/onnxrun/completions/onnxrun.bash RENAME onnxrun
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES apps/onnxrun/completions/_onnxrun DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/onnxrun)
write_basic_package_version_file(onnxrunConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT onnxrunTargets NAMESPACE onnxrun:: DESTINATION ${package})
install(FILES cmake/onnxrunConfig.cmake ${PROJECT_BINARY_DIR}/onnxrunConfigVersion.cmake DESTINATION ${package})
