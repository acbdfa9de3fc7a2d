# The maze example, built against the installed conda package.
cmake_minimum_required(VERSION 3.25)
project(maze CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(clew CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)

set(examples ${PROJECT_SOURCE_DIR}/../../examples)
file(GLOB sources ${examples}/maze/*.cpp)
add_executable(maze ${sources} ${examples}/support/arguments.cpp ${examples}/support/three_ways.cpp)
target_include_directories(maze PRIVATE ${examples})
target_compile_definitions(maze PRIVATE EXAMPLE_DIR="${examples}/maze")
target_link_libraries(maze PRIVATE clew::clew CLI11::CLI11 fmt::fmt)
