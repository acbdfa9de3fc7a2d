find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

clew_top_layer(commands CLI11::CLI11 nlohmann_json::nlohmann_json clew_headers)
# Parsing arguments takes no time to speak of, while optimising CLI11 does.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS CLEW_VERSION="${PROJECT_VERSION}")
