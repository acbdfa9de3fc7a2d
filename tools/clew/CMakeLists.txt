# The commands are in libclew, so that an installation holds LLVM once.
add_executable(clew_cli main.cpp)
set_target_properties(clew_cli PROPERTIES OUTPUT_NAME clew)
target_link_libraries(clew_cli PRIVATE clew clew_internal)
