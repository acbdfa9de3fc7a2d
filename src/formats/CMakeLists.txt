find_package(nlohmann_json CONFIG REQUIRED)
find_library(CLEW_XXHASH libxxhash.a REQUIRED)

clew_layer(formats clew_onnx nlohmann_json::nlohmann_json ${CLEW_XXHASH})

# The schemas of ONNX Runtime's operators are part of the library, so that it needs no file at run time.
foreach(name IN ITEMS microsoft experimental)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS operators/${name}.json)
  file(READ operators/${name}.json json)
  file(CONFIGURE OUTPUT ${name}_json.inc CONTENT "R\"json(@json@)json\"\n" @ONLY)
endforeach()
target_include_directories(clew_formats PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(clew_formats PRIVATE CLEW_VERSION="${PROJECT_VERSION}")
