# Outside libraries in the form that Clew links them: static, so that they can be hidden from a program that has its own.
find_package(fmt CONFIG REQUIRED)
add_library(clew_fmt STATIC fmt.cpp)
target_include_directories(clew_fmt SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)

# Abseil is the exception, as conda-forge has it only shared. Its files and symbols carry its version, so none can clash.
file(GLOB abseil ${CLEW_STATIC_PREFIX}/lib/libabsl_*.so)
add_library(clew_protobuf INTERFACE)
target_link_libraries(clew_protobuf INTERFACE ${CLEW_STATIC_PREFIX}/lib/libprotobuf-lite.a
                                              ${CLEW_STATIC_PREFIX}/lib/libutf8_validity.a ${abseil})
target_link_options(clew_protobuf INTERFACE LINKER:--as-needed)

# Nor does it have a static ONNX, but ONNX's Python package comes with the C++ sources.
find_path(CLEW_ONNX_SOURCES checker.cc REQUIRED PATH_SUFFIXES ../lib/python3.11/site-packages/onnx)
set(onnx ${CLEW_ONNX_SOURCES})

# Both environments have more headers than these, and in other versions.
set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${headers} ${generated})
file(CREATE_LINK ${onnx} ${headers}/onnx SYMBOLIC)
foreach(name IN ITEMS absl google utf8_validity.h utf8_range.h)
  file(CREATE_LINK ${CLEW_STATIC_PREFIX}/include/${name} ${headers}/${name} SYMBOLIC)
endforeach()

file(GLOB_RECURSE sources ${onnx}/*.cc)
list(FILTER sources EXCLUDE REGEX "/onnx/(test/.*|cpp2py_export.cc)$")
add_library(clew_onnx STATIC ${sources})
foreach(name IN ITEMS onnx-ml onnx-data onnx-operators-ml)
  add_custom_command(
    OUTPUT ${generated}/onnx/${name}.pb.cc ${generated}/onnx/${name}.pb.h
    COMMAND ${CLEW_STATIC_PREFIX}/bin/protoc -I ${headers} --cpp_out ${generated} onnx/${name}.proto
    DEPENDS ${onnx}/${name}.proto ${CLEW_STATIC_PREFIX}/bin/protoc
    VERBATIM)
  target_sources(clew_onnx PRIVATE ${generated}/onnx/${name}.pb.cc)
endforeach()
target_include_directories(clew_onnx SYSTEM PUBLIC ${generated} ${headers})
target_compile_definitions(clew_onnx PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO PRIVATE NDEBUG)
target_link_libraries(clew_onnx PUBLIC clew_protobuf)
# Static objects are made in the order of linking, and others' may use ONNX's. Link options come before all objects.
target_link_options(clew_onnx INTERFACE LINKER:--whole-archive,$<TARGET_FILE:clew_onnx>,--no-whole-archive)
# Most of it runs once, to fill the registry, and is not ours to check.
target_compile_options(clew_onnx PRIVATE -O1 -w -fno-semantic-interposition -fno-sanitize=undefined)

# libclew has its own copy of the few functions that are newer than g++ 12's runtime. libgcc.a has those for bfloat16.
add_library(clew_backports OBJECT backports.cpp)
target_link_libraries(clew PRIVATE clew_backports gcc)

# ONNX Runtime needs one of them too. Clew's copy of it asks libclew_cxx for the C++ runtime, which is the process's
# with those functions added.
if(CLEW_BUNDLE_LIBRARIES)
  add_library(clew_cxx SHARED $<TARGET_OBJECTS:clew_backports>)
  set_target_properties(clew_cxx PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CLEW_PRIVATE_DIR} LINKER_LANGUAGE CXX)
  find_program(CLEW_PATCHELF patchelf REQUIRED)
  set(ort ${CLEW_PRIVATE_DIR}/libonnxruntime.so.1)
  add_custom_command(
    OUTPUT ${ort}
    COMMAND ${CLEW_PATCHELF} --replace-needed libstdc++.so.6 libclew_cxx.so --output ${ort} ${CLEW_DEPENDENCIES_DIR}/libonnxruntime.so.1
    DEPENDS ${CLEW_DEPENDENCIES_DIR}/libonnxruntime.so.1
    VERBATIM)
  add_custom_target(clew_onnxruntime DEPENDS ${ort} clew_cxx)
  add_dependencies(clew clew_onnxruntime)
  add_dependencies(clew_whole clew_onnxruntime)
  install(PROGRAMS ${ort} $<TARGET_FILE:clew_cxx> DESTINATION lib/clew)
endif()
