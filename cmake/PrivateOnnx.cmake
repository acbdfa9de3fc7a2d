# The loader binds a symbol to its first definition in the process. So in a program with another protobuf, libonnx would
# call that one and crash. Clew therefore uses copies of libonnx and protobuf, in lib/clew, whose symbols end in ".clew".
find_package(ONNX CONFIG REQUIRED)
find_program(CLEW_PATCHELF patchelf REQUIRED)

get_target_property(onnx_library ONNX::onnx LOCATION)
cmake_path(GET onnx_library PARENT_PATH CLEW_DEPENDENCIES_DIR)
set(CLEW_PRIVATE_DIR ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/clew)
set(CLEW_RENAMED_SYMBOLS ${PROJECT_BINARY_DIR}/renamed_symbols.txt)
set(CLEW_REDIRECT ${CLEW_PATCHELF} --rename-dynamic-symbols ${CLEW_RENAMED_SYMBOLS})
file(MAKE_DIRECTORY ${CLEW_PRIVATE_DIR})
# It holds from bin, lib and lib/clew, in the build and after installing.
set(CLEW_RUN_PATH $ORIGIN/../lib/clew $ORIGIN ${CLEW_DEPENDENCIES_DIR})

set(originals)
set(CLEW_PRIVATE_LIBRARIES)
set(CLEW_RELINK ${CLEW_PATCHELF})
foreach(library IN ITEMS ONNX::onnx protobuf::libprotobuf)
  string(REGEX REPLACE ".*::(lib)?(.*)" "libclew_\\2.so" name ${library})
  list(APPEND originals $<TARGET_FILE:${library}>)
  list(APPEND CLEW_PRIVATE_LIBRARIES ${CLEW_PRIVATE_DIR}/${name})
  list(APPEND CLEW_RELINK --replace-needed $<TARGET_SONAME_FILE_NAME:${library}> ${name})
endforeach()

# Their instances of the standard library's and Abseil's templates keep their names: Abseil's carry its version.
add_custom_command(
  OUTPUT ${CLEW_RENAMED_SYMBOLS}
  COMMAND ${CMAKE_NM} --dynamic --defined-only --format=just-symbols ${originals} | sed -nE "/google|onnx|^_Z[A-Z]*2pb/ s/.*/& &.clew/p"
          | sort -u > ${CLEW_RENAMED_SYMBOLS}
  DEPENDS ${originals}
  VERBATIM)

# Threads may use libonnx's static objects during exit, so the calls that would have them destroyed go to a function that
# does nothing with them.
set(lasting_statics ${PROJECT_BINARY_DIR}/lasting_statics.txt)
file(CONFIGURE OUTPUT ${lasting_statics} CONTENT "__cxa_atexit pthread_self\n")

foreach(original copy IN ZIP_LISTS originals CLEW_PRIVATE_LIBRARIES)
  cmake_path(GET copy FILENAME name)
  add_custom_command(
    OUTPUT ${copy}
    COMMAND ${CLEW_REDIRECT} --output ${copy} ${original}
    COMMAND ${CLEW_PATCHELF} --rename-dynamic-symbols ${lasting_statics} ${copy}
    COMMAND ${CLEW_RELINK} --set-soname ${name} ${copy}
    COMMAND ${CLEW_PATCHELF} --set-rpath "$<JOIN:${CLEW_RUN_PATH},:>" ${copy}
    DEPENDS ${CLEW_RENAMED_SYMBOLS}
    VERBATIM)
endforeach()
add_custom_target(clew_private_onnx DEPENDS ${CLEW_PRIVATE_LIBRARIES})

# Ninja would take the linker's list of inputs for stale once patchelf has touched the result, and link on every build.
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

# Points a program or library that was linked with libonnx at the copies.
function(clew_use_private_onnx target)
  add_dependencies(${target} clew_private_onnx)
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${CLEW_RENAMED_SYMBOLS})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${CLEW_RUN_PATH}" BUILD_WITH_INSTALL_RPATH ON)
  add_custom_command(TARGET ${target} POST_BUILD
                     COMMAND ${CLEW_REDIRECT} $<TARGET_FILE:${target}>
                     COMMAND ${CLEW_RELINK} $<TARGET_FILE:${target}>
                     VERBATIM)
endfunction()
