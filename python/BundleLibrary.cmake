# The last step of making the wheel: takes libclew, Abseil and their licences out of an ordinary installation. The C++
# runtime is the system's, which other packages in the process use too, and ONNX Runtime is the user's.
cmake_policy(VERSION 3.26...4.3)
set(tools ${checkout}/.env/bin)
set(package ${CMAKE_INSTALL_PREFIX}/clew)
execute_process(COMMAND ${tools}/cmake --install ${checkout}/build --prefix ${staging} --strip
                OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)

file(GLOB module ${package}/_native*.so)
execute_process(COMMAND ${tools}/patchelf --set-rpath ${staging}/lib ${module} COMMAND_ERROR_IS_FATAL ANY)
file(GET_RUNTIME_DEPENDENCIES MODULES ${module} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_INCLUDE_REGEXES "^libclew" "^libabsl" PRE_EXCLUDE_REGEXES ".")
execute_process(COMMAND ${tools}/patchelf --set-rpath "$ORIGIN/lib" ${module} COMMAND_ERROR_IS_FATAL ANY)

# A wheel has no links, so each file gets the name by which it is asked for.
file(MAKE_DIRECTORY ${package}/lib)
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(COPY_FILE ${library} ${package}/lib/${name})
endforeach()
file(INSTALL ${staging}/share/doc/clew/third_party DESTINATION ${package}/lib MESSAGE_NEVER
     REGEX "/(libgcc|libstdcxx|onnxruntime-cpp)-[^/]*$" EXCLUDE)
