cmake_minimum_required(VERSION 3.25...3.29)
if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  include(cmake/Subproject.cmake)
  return()
endif()
project(clew VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

option(CLEW_BUILD_TESTS "Build Clew's tests, examples and benchmarks, and the Python package for them" ON)
option(CLEW_BUNDLE_LIBRARIES "Install the libraries that Clew needs with it" ON)
set(CLEW_STATIC_PREFIX ${PROJECT_SOURCE_DIR}/.env/static CACHE PATH "Where the packages of src/external/static.yml are")

find_library(CLEW_ORT_LIBRARY onnxruntime REQUIRED)
cmake_path(GET CLEW_ORT_LIBRARY PARENT_PATH CLEW_DEPENDENCIES_DIR)
set(CLEW_PRIVATE_DIR ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/clew)
set(CMAKE_BUILD_RPATH ${CLEW_PRIVATE_DIR} ${CLEW_DEPENDENCIES_DIR})
include(cmake/Layer.cmake)

add_library(clew_headers INTERFACE)
target_include_directories(clew_headers INTERFACE include)

# Programs link libclew.
add_library(clew SHARED)
add_library(clew::clew ALIAS clew)
target_link_libraries(clew PUBLIC $<BUILD_LOCAL_INTERFACE:clew_headers>)
target_compile_features(clew PUBLIC cxx_std_20)
set(exports ${PROJECT_SOURCE_DIR}/cmake/clew.map)
target_link_options(clew PRIVATE LINKER:--version-script=${exports})
set_target_properties(clew PROPERTIES LINK_DEPENDS ${exports} VERSION ${PROJECT_VERSION}
                                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The tests and benchmarks use internals, so they link the same objects themselves.
add_library(clew_whole INTERFACE)
target_link_libraries(clew_whole INTERFACE clew_headers)

set(folders src/external src/os src/types src/ir src/quant src/ops src/formats src/passes src/transforms src/ort src/native src/engine tools/opgen src/frontend src/cli src/provider tools/clew)
if(CLEW_BUILD_TESTS)
  enable_testing()
  list(APPEND folders python examples tests benchmarks)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
include(cmake/Package.cmake)
