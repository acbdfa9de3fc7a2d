# Compiles a model ahead of time, as `clew compile` does. What uses it needs no part of Clew.
#
#   clew_add_model(app lenet.onnx)      app exists: it can now #include "lenet.h", and links the library
#   clew_add_model(digits lenet.onnx)   digits is a new target to link to, with the header "digits.h"
#
# NAME gives the header and its functions another name. SHARED, NO_WINOGRAD, PRECISION, TARGET, CPU, PIN, STATE, MAX
# and SAMPLES are the command's options. The property CLEW_LIBRARY of a new target is the path of its library.
# DEPENDS lists other files that the model is made of, such as its external data.
function(clew_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "SHARED;NO_WINOGRAD" "NAME;PRECISION;TARGET" "CPU;PIN;STATE;MAX;SAMPLES;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "clew_add_model cannot use: ${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  cmake_path(ABSOLUTE_PATH model)
  set(name ${target})
  if(TARGET ${target})
    cmake_path(GET model STEM LAST_ONLY name)
  endif()
  string(MAKE_C_IDENTIFIER "${name}" name)
  string(REGEX REPLACE "^_" "model_" name ${name})
  if(DEFINED arg_NAME)
    set(name ${arg_NAME})
  endif()
  set(library ${target})
  if(TARGET ${target})
    set(library ${target}_${name})
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${library}_model)
  set(file ${folder}/lib${name}.a)
  list(TRANSFORM arg_CPU PREPEND --cpu=)
  list(TRANSFORM arg_PIN PREPEND --pin=)
  list(TRANSFORM arg_STATE PREPEND --state=)
  list(TRANSFORM arg_MAX PREPEND --max=)
  set(options ${arg_CPU} ${arg_PIN} ${arg_STATE} ${arg_MAX})
  if(arg_SHARED)
    set(file ${folder}/lib${name}.so)
    list(APPEND options --shared)
  endif()
  if(arg_NO_WINOGRAD)
    list(APPEND options --no-winograd)
  endif()
  if(arg_PRECISION)
    list(APPEND options --precision=${arg_PRECISION})
  endif()
  if(NOT arg_TARGET AND CMAKE_CROSSCOMPILING)
    string(TOLOWER ${CMAKE_SYSTEM_PROCESSOR}-${CMAKE_SYSTEM_NAME} arg_TARGET)
    # Generic is CMake's name for no system. Its processor is often just "arm", which does not say enough.
    if(arg_TARGET MATCHES "^(cortex-m[47])f?-generic")
      set(arg_TARGET thumbv7em-none-eabihf)
      if(NOT arg_CPU)
        list(APPEND options --cpu=${CMAKE_MATCH_1})
      endif()
    elseif(arg_TARGET MATCHES "-generic")
      message(FATAL_ERROR "clew_add_model needs a TARGET for ${CMAKE_SYSTEM_PROCESSOR}, such as thumbv7em-none-eabihf")
    endif()
  endif()
  set(system_libraries m)
  if(arg_TARGET MATCHES "wasm")
    message(FATAL_ERROR "clew_add_model makes libraries to link to; for WebAssembly, run `clew compile`")
  elseif(arg_TARGET MATCHES "windows|mingw|win32")
    set(file ${folder}/${name}.lib)
    set(system_libraries)
  endif()
  if(arg_TARGET)
    list(APPEND options --target=${arg_TARGET})
  endif()
  list(TRANSFORM arg_SAMPLES REPLACE "^[^=]*=(.*)" "\\1" OUTPUT_VARIABLE sample_files)

  add_custom_command(
    OUTPUT ${folder}/${name}.h ${file}
    COMMAND $<TARGET_FILE:clew::cli> compile ${model} ${arg_SAMPLES} --out ${folder}/${name} ${options}
    DEPENDS clew::cli ${model} ${sample_files} ${arg_DEPENDS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  # With sources, an interface library is built, and before whatever links to it.
  add_library(${library} INTERFACE ${folder}/${name}.h)
  set_property(TARGET ${library} PROPERTY CLEW_LIBRARY ${file})
  target_include_directories(${library} INTERFACE ${folder})
  target_link_libraries(${library} INTERFACE ${file} ${system_libraries})
  if(NOT library STREQUAL target)
    # The property suits a target whichever form of target_link_libraries it uses.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${library})
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES $<BUILD_INTERFACE:${library}>)
  endif()
endfunction()
