# A user's project. The test adds readme.cpp, which is the README's first example, and own_operators.json.
cmake_minimum_required(VERSION 3.25)
project(app C CXX)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Werror)

if(CLEW_URL)
  include(FetchContent)
  FetchContent_Declare(clew GIT_REPOSITORY ${CLEW_URL} GIT_TAG main)
  FetchContent_MakeAvailable(clew)
else()
  find_package(clew 0.1 CONFIG REQUIRED)
endif()

add_executable(readme readme.cpp)
target_link_libraries(readme PRIVATE clew::clew)

add_executable(operators operators.cpp)
target_link_libraries(operators PRIVATE clew::clew)
clew_add_operators(operators own SCHEMAS own_operators.json)

add_executable(last_words last_words.cpp)
target_link_libraries(last_words PRIVATE clew::clew)

# glibc never unloads a library that exports one of g++'s unique symbols.
add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE clew::clew)
target_compile_options(plugin PRIVATE -fvisibility=hidden -fno-gnu-unique)
add_executable(host host.cpp)
target_compile_features(host PRIVATE cxx_std_17)
add_dependencies(host plugin)
add_executable(c_host c_host.c)
add_dependencies(c_host plugin)

add_executable(ahead ahead.c)
clew_add_model(ahead 2x.onnxtxt)
clew_add_model(ahead sums.onnxtxt STATE next*=last* MAX n=2)

if(ORT)
  add_executable(with_provider with_provider.c)
  target_include_directories(with_provider SYSTEM PRIVATE ${ORT_HEADERS})
  target_link_libraries(with_provider PRIVATE ${ORT})
endif()

find_package(Protobuf)
if(Protobuf_FOUND)
  add_executable(beside_protobuf beside_protobuf.cpp)
  target_link_libraries(beside_protobuf PRIVATE protobuf::libprotobuf clew::clew)
endif()
