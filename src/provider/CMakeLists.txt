clew_top_layer(provider clew_onnx)
target_include_directories(clew_provider SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
target_compile_definitions(clew_provider PRIVATE CLEW_VERSION="${PROJECT_VERSION}")
