find_package(nlohmann_json CONFIG REQUIRED)
find_library(CLEW_XXHASH libxxhash.a REQUIRED)
find_program(CLEW_DOT dot REQUIRED)

clew_layer(formats clew_onnx nlohmann_json::nlohmann_json ${CLEW_XXHASH})
target_compile_definitions(clew_formats PRIVATE CLEW_VERSION="${PROJECT_VERSION}")
clew_embed(clew_formats ${CMAKE_CURRENT_SOURCE_DIR}/host.mjs)
set_source_files_properties(js_module.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(svg.cpp PROPERTIES COMPILE_DEFINITIONS CLEW_DOT="${CLEW_DOT}")
