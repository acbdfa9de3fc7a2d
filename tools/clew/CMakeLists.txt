find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_program(CLEW_DOT dot REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(clew_cli ${sources})
set_target_properties(clew_cli PROPERTIES OUTPUT_NAME clew)
target_link_libraries(clew_cli PRIVATE clew clew_internal CLI11::CLI11 nlohmann_json::nlohmann_json)
# Parsing arguments takes no time to speak of, while optimising CLI11 does.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS CLEW_VERSION="${PROJECT_VERSION}")
set_source_files_properties(svg.cpp PROPERTIES COMPILE_DEFINITIONS CLEW_DOT="${CLEW_DOT}")

# Lets a project that `clew lift` wrote use this build, with -Dclew_DIR=build. Its linker must find the libraries
# that Clew was built with, the C++ runtime among them, before any of the system's.
get_target_property(fmt_library fmt::fmt LOCATION)
cmake_path(GET fmt_library PARENT_PATH libraries)
target_link_directories(clew INTERFACE $<BUILD_INTERFACE:${libraries}>)
target_link_options(clew INTERFACE "$<BUILD_INTERFACE:LINKER:SHELL:-rpath-link ${libraries}>")
export(TARGETS clew NAMESPACE clew:: FILE ${PROJECT_BINARY_DIR}/clewConfig.cmake)
