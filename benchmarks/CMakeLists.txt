# Each source is a program of its own, build/benchmarks/NAME. None is run by the tests.
find_package(benchmark CONFIG REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(benchmark_${name} ${source})
  set_target_properties(benchmark_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(benchmark_${name} PRIVATE clew_whole clew_internal benchmark::benchmark_main)
  target_include_directories(benchmark_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
endforeach()

# It races its rivals as `clew bench` does.
target_sources(benchmark_eager_large PRIVATE ${PROJECT_SOURCE_DIR}/tools/clew/timing.cpp)
target_include_directories(benchmark_eager_large PRIVATE ${PROJECT_SOURCE_DIR}/tools/clew)
