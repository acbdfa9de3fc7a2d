find_package(CLI11 CONFIG REQUIRED)

# libclew holds what opgen writes, so opgen is made of the layers below that.
add_executable(opgen main.cpp writer.cpp)
add_executable(clew::opgen ALIAS opgen)
target_link_libraries(opgen PRIVATE clew_internal clew_os clew_types clew_ir clew_quant clew_ops clew_formats CLI11::CLI11)
target_compile_options(opgen PRIVATE -O0)

include(${PROJECT_SOURCE_DIR}/cmake/ClewOperators.cmake)
