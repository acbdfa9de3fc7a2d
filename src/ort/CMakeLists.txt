# Only the header is needed, since the library is loaded at run time.
find_path(ORT_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime/core/session onnxruntime REQUIRED)

clew_layer(ort ${CMAKE_DL_LIBS})
target_include_directories(clew_ort SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
