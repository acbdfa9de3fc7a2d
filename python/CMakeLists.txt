# The extension module. In Clew's own build it completes the package in build/python, for the tests. As a project of its
# own, which pip builds, it has `make` build libclew and gathers the wheel.
cmake_minimum_required(VERSION 3.26...3.29)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH checkout)
set(is_wheel OFF)
set(version ${PROJECT_VERSION})
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  set(is_wheel ON)
  set(version ${SKBUILD_PROJECT_VERSION})
  # Clew's own compiler makes a module that asks no more of the system than libclew does.
  include(${checkout}/cmake/SharedEnvironment.cmake)
  execute_process(COMMAND make -C ${checkout} environment COMMAND_ERROR_IS_FATAL ANY)
  set(CMAKE_CXX_COMPILER ${checkout}/.env/bin/x86_64-conda-linux-gnu-g++)
  project(clew_wheel LANGUAGES CXX)
else()
  find_program(Python_EXECUTABLE python REQUIRED)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
find_package(dlpack CONFIG REQUIRED HINTS ${checkout}/.env)

if(is_wheel)
  # Or Clew's own build would remember the packages of pip's, which are soon gone.
  unset(ENV{PYTHONPATH})
  add_subdirectory(${checkout} clew)
  # Debian keeps a part of Python's headers beside their folder, where Clew's compiler does not look.
  cmake_path(GET Python_INCLUDE_DIRS PARENT_PATH headers)
  add_compile_options(-idirafter${headers})
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(clew_python STABLE_ABI NOMINSIZE NB_DOMAIN clew NB_SUPPRESS_WARNINGS ${sources}
                    ${checkout}/src/external/backports.cpp)
set_target_properties(clew_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY clew)
target_link_libraries(clew_python PRIVATE clew::clew dlpack::dlpack Python::NumPy)
target_link_options(clew_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_definitions(clew_python PRIVATE CLEW_VERSION="${version}")
target_compile_options(clew_python PRIVATE -Wall -Wextra -Wno-missing-field-initializers)

if(is_wheel)
  install(TARGETS clew_python LIBRARY DESTINATION clew)
  install(CODE "set(checkout [[${checkout}]])\nset(staging [[${CMAKE_CURRENT_BINARY_DIR}/staging]])")
  install(SCRIPT BundleLibrary.cmake)
else()
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} clew/*.py)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/clew)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
