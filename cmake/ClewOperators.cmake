# Gives a target typed functions for more operators:
#
#   clew_add_operators(app my_ops SCHEMAS my_ops.json)   #include "my_ops.h", then clew::my_ops::Name(...)
#   clew_add_operators(app opset17 OPSET 17)             #include "opset17.h", then clew::opset17::Name(...)
#
# NAME may have folders in it. DOMAIN picks a domain that Clew knows, and NAMESPACE another namespace inside clew.
function(clew_add_operators target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "SCHEMAS;DOMAIN;OPSET;NAMESPACE" "")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "clew_add_operators cannot use: ${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  if(arg_SCHEMAS)
    cmake_path(ABSOLUTE_PATH arg_SCHEMAS)
  endif()
  set(options)
  foreach(option IN ITEMS SCHEMAS DOMAIN OPSET NAMESPACE)
    if(DEFINED arg_${option})
      string(TOLOWER ${option} flag)
      list(APPEND options --${flag} ${arg_${option}})
    endif()
  endforeach()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_operators)
  add_custom_command(
    OUTPUT ${folder}/${name}.h ${folder}/${name}.cpp
    COMMAND clew::opgen --output ${folder}/${name} ${options}
    DEPENDS clew::opgen ${arg_SCHEMAS}
    COMMENT "Writing ${name}.h"
    VERBATIM)
  target_sources(${target} PRIVATE ${folder}/${name}.h ${folder}/${name}.cpp)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}>)
endfunction()
