# Lets another project `find_package(clew)`, in this build (-Dclew_DIR=build) or after `cmake --install`.
include(CMakePackageConfigHelpers)

get_target_property(fmt_library fmt::fmt LOCATION)
cmake_path(GET fmt_library PARENT_PATH CLEW_DEPENDENCIES_DIR)
get_target_property(generated clew_frontend BINARY_DIR)

set_target_properties(clew_cli PROPERTIES EXPORT_NAME cli)
set_target_properties(clew clew_cli opgen PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;${CLEW_DEPENDENCIES_DIR}")
install(TARGETS clew clew_cli opgen EXPORT clewTargets LIBRARY DESTINATION lib RUNTIME DESTINATION bin
        INCLUDES DESTINATION include)
install(DIRECTORY include/clew ${generated}/clew_frontend_operators/clew DESTINATION include FILES_MATCHING PATTERN *.h)

install(EXPORT clewTargets NAMESPACE clew:: DESTINATION lib/cmake/clew)
export(EXPORT clewTargets NAMESPACE clew:: FILE clewTargets.cmake)

configure_file(cmake/clewConfig.cmake.in clewConfig.cmake @ONLY)
configure_file(cmake/ClewOperators.cmake ClewOperators.cmake COPYONLY)
write_basic_package_version_file(clewConfigVersion.cmake COMPATIBILITY SameMinorVersion)
foreach(file IN ITEMS clewConfig clewConfigVersion ClewOperators)
  install(FILES ${PROJECT_BINARY_DIR}/${file}.cmake DESTINATION lib/cmake/clew)
endforeach()
