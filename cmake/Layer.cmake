# What all of Clew's own code is built with. Designated initialisers leave fields out on purpose.
add_library(clew_internal INTERFACE)
target_include_directories(clew_internal INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(clew_internal INTERFACE -Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)
target_link_libraries(clew_internal INTERFACE fmt::fmt)

# Makes the calling folder's sources the object library clew_NAME, a part of libclew and of libclew_whole. Further
# arguments are the outside libraries that this layer alone may use.
function(clew_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(clew_${name} OBJECT ${sources})
  target_link_libraries(clew_${name} PRIVATE clew_internal ${ARGN})
  target_link_libraries(clew PRIVATE clew_${name})
  target_link_libraries(clew_whole PRIVATE clew_${name})
endfunction()

# A shared library for the layers to join, which exports what cmake/NAME.map lets through.
function(clew_library name)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/${name}.map)
  add_library(${name} SHARED)
  target_link_libraries(${name} PUBLIC $<BUILD_LOCAL_INTERFACE:clew_headers>)
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports})
  set_property(TARGET ${name} APPEND PROPERTY LINK_DEPENDS ${exports})
  clew_use_private_onnx(${name})
endfunction()
