# Lets another project `find_package(clew)`, in this build (-Dclew_DIR=build) or after `cmake --install`. Both have one
# layout. A project gets nothing else of Clew's environment on its paths, so its own Boost or protobuf stays its own.
include(CMakePackageConfigHelpers)

# The run path holds from bin and lib, in the build and after installing.
set_target_properties(clew clew_cli opgen PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/clew;${CLEW_DEPENDENCIES_DIR};${CLEW_STATIC_PREFIX}/lib")
set_target_properties(clew_cli PROPERTIES EXPORT_NAME cli)
install(TARGETS clew EXPORT clewTargets LIBRARY DESTINATION lib)
install(TARGETS clew_cli opgen EXPORT clewTools RUNTIME DESTINATION bin)
install(FILES LICENSE DESTINATION share/doc/clew)

# Headers. Boost.PFR stands alone, and Debian's Boost has none that gives the names of members.
get_target_property(generated clew_frontend BINARY_DIR)
set(generated ${generated}/clew_frontend_operators)
set(third_party include/clew/third_party)
file(COPY ${CLEW_BOOST_INCLUDE_DIR}/boost/pfr DESTINATION ${third_party}/boost)
file(MAKE_DIRECTORY ${generated})
install(DIRECTORY include/clew ${generated}/clew ${PROJECT_BINARY_DIR}/include/clew DESTINATION include
        FILES_MATCHING REGEX "\\.h(pp)?$")
target_include_directories(clew INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${generated};${PROJECT_BINARY_DIR}/${third_party}>"
  "$<INSTALL_INTERFACE:include;${third_party}>")

# A linker with a sysroot, as conda's is, does not follow the absolute run path of the build.
target_link_options(clew INTERFACE "$<BUILD_INTERFACE:LINKER:-rpath-link=${CLEW_DEPENDENCIES_DIR}:${CLEW_STATIC_PREFIX}/lib>")

# A process has one C++ runtime, the first that is found. Programs get Clew's, in a folder with nothing else in it, so
# that they run where the system's is older than g++ 12's, and can load any build of ONNX Runtime.
set(CLEW_CXX_RUNTIME libstdc++.so.6 libgcc_s.so.1)
file(MAKE_DIRECTORY ${CLEW_PRIVATE_DIR}/cxx)
foreach(library IN LISTS CLEW_CXX_RUNTIME)
  file(CREATE_LINK ${CLEW_DEPENDENCIES_DIR}/${library} ${CLEW_PRIVATE_DIR}/cxx/${library} SYMBOLIC)
endforeach()
configure_file(cmake/InstallLibraries.cmake.in InstallLibraries.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/InstallLibraries.cmake)

foreach(set IN ITEMS clewTargets clewTools)
  install(EXPORT ${set} NAMESPACE clew:: DESTINATION lib/cmake/clew)
  export(EXPORT ${set} NAMESPACE clew:: FILE ${set}.cmake)
endforeach()

configure_file(cmake/clewConfig.cmake.in clewConfig.cmake @ONLY)
configure_file(cmake/ClewOperators.cmake ClewOperators.cmake COPYONLY)
configure_file(cmake/ClewModel.cmake ClewModel.cmake COPYONLY)
write_basic_package_version_file(clewConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
foreach(file IN ITEMS clewConfig clewConfigVersion ClewOperators ClewModel)
  install(FILES ${PROJECT_BINARY_DIR}/${file}.cmake DESTINATION lib/cmake/clew)
endforeach()
