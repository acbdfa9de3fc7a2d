# What all of Clew's own code is built with. Designated initialisers leave fields out on purpose.
add_library(clew_internal INTERFACE)
target_include_directories(clew_internal INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(clew_internal INTERFACE -Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)
target_link_libraries(clew_internal INTERFACE clew_fmt)

# For each further argument, a file NAME, lets the calling folder's sources include NAME.inc: its bytes as a literal.
function(clew_embed target)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    add_custom_command(OUTPUT ${name}.inc COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${name}.inc -P ${script}
                       DEPENDS ${file} ${script} VERBATIM)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
  endforeach()
endfunction()

# Makes the calling folder's sources the object library clew_NAME, a part of libclew. Further arguments are the outside
# libraries that this layer alone may use. Their headers come before those of .env.
function(clew_top_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(clew_${name} OBJECT ${sources})
  target_link_libraries(clew_${name} PRIVATE ${ARGN} clew_internal)
  target_link_libraries(clew PRIVATE clew_${name})
endfunction()

# The same for a layer that others build on, which is a part of clew_whole too.
function(clew_layer name)
  clew_top_layer(${name} ${ARGN})
  target_link_libraries(clew_whole INTERFACE clew_${name} $<TARGET_OBJECTS:clew_${name}>)
endfunction()
