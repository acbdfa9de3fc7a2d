find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_program(CLEW_DOT dot REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(clew_cli ${sources})
set_target_properties(clew_cli PROPERTIES OUTPUT_NAME clew)
target_link_libraries(clew_cli PRIVATE clew_whole clew_internal CLI11::CLI11 nlohmann_json::nlohmann_json)
# Parsing arguments takes no time to speak of, while optimising CLI11 does.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS CLEW_VERSION="${PROJECT_VERSION}")
set_source_files_properties(svg.cpp PROPERTIES COMPILE_DEFINITIONS CLEW_DOT="${CLEW_DOT}")
