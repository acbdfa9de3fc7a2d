# The examples use Clew as any program would, through its public headers alone.
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

add_library(example_support STATIC support/arguments.cpp support/progress.cpp support/three_ways.cpp)
target_include_directories(example_support PUBLIC .)
target_link_libraries(example_support PUBLIC clew::clew fmt::fmt PRIVATE CLI11::CLI11)
set_source_files_properties(support/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

foreach(name amp chat embed life maze mnist mpc mppi particles pipeline train)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE example_support)
  target_compile_definitions(${name} PRIVATE EXAMPLE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/${name}"
                                             MODEL_DIR="${PROJECT_SOURCE_DIR}/build/models/${name}")
endforeach()

find_package(nlohmann_json CONFIG REQUIRED)
find_package(PCRE2 CONFIG REQUIRED COMPONENTS 8BIT)
target_link_libraries(chat PRIVATE nlohmann_json::nlohmann_json PCRE2::8BIT)

find_package(utf8proc CONFIG REQUIRED)
target_link_libraries(embed PRIVATE utf8proc::utf8proc)

find_package(libjpeg-turbo CONFIG REQUIRED)
target_link_libraries(pipeline PRIVATE libjpeg-turbo::turbojpeg)

find_library(SNDFILE_LIBRARY sndfile REQUIRED)
target_link_libraries(amp PRIVATE nlohmann_json::nlohmann_json ${SNDFILE_LIBRARY})
