find_package(nlohmann_json CONFIG REQUIRED)

clew_layer(ops clew_onnx nlohmann_json::nlohmann_json)

# The schemas of ONNX Runtime's operators are part of the library, so that it needs no file at run time.
foreach(name IN ITEMS microsoft nchwc experimental)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name}.json)
  file(READ ${name}.json json)
  file(CONFIGURE OUTPUT ${name}_json.inc CONTENT "R\"json(@json@)json\"\n" @ONLY)
endforeach()
target_include_directories(clew_ops PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
