# Clew inside another project, through FetchContent or add_subdirectory. It builds itself as `make` would, with its own
# compiler and libraries, and the project imports the result. So neither sees the other's flags or packages.
include(${CMAKE_CURRENT_LIST_DIR}/SharedEnvironment.cmake)
find_program(CLEW_MAKE make REQUIRED)
execute_process(COMMAND ${CLEW_MAKE} -C ${CMAKE_CURRENT_SOURCE_DIR} configure COMMAND_ERROR_IS_FATAL ANY)

set(clew_DIR ${CMAKE_CURRENT_SOURCE_DIR}/build)
find_package(clew CONFIG REQUIRED GLOBAL BYPASS_PROVIDER NO_DEFAULT_PATH)

set(imported clew::clew clew::cli clew::opgen)
set(products)
foreach(target IN LISTS imported)
  get_target_property(file ${target} LOCATION)
  list(APPEND products ${file})
endforeach()
add_custom_target(clew_build COMMAND ${CLEW_MAKE} --no-print-directory -C ${CMAKE_CURRENT_SOURCE_DIR} library
                  BYPRODUCTS ${products} USES_TERMINAL VERBATIM)
foreach(target IN LISTS imported)
  add_dependencies(${target} clew_build)
endforeach()
