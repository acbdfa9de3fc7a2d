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

# These race their rivals as `clew bench` does.
foreach(target IN ITEMS benchmark_derivatives benchmark_eager_large)
  target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/timing.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/cli)
endforeach()
target_sources(benchmark_derivatives PRIVATE derivatives/gradbench.cpp derivatives/networks.cpp)

# These have mains of their own.
find_package(Eigen3 CONFIG REQUIRED)
target_sources(benchmark_audio PRIVATE audio/by_hand.cpp audio/recurrences.cpp audio/wavenets.cpp)
target_include_directories(benchmark_audio PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(benchmark_audio PRIVATE Eigen3::Eigen)

target_sources(benchmark_linalg PRIVATE linalg/by_eigen.cpp linalg/filters.cpp ${PROJECT_SOURCE_DIR}/src/cli/timing.cpp)
target_include_directories(benchmark_linalg PRIVATE ${PROJECT_SOURCE_DIR}/src/cli)
target_link_libraries(benchmark_linalg PRIVATE Eigen3::Eigen)

target_sources(benchmark_batches PRIVATE batches/by_hand.cpp batches/fluids.cpp batches/loops.cpp)
target_link_libraries(benchmark_batches PRIVATE Eigen3::Eigen)

# Their rivals get all that the compiler can do for this processor. With AVX-512, g++ warns of its own intrinsics.
set_source_files_properties(audio/by_hand.cpp batches/by_hand.cpp linalg/by_eigen.cpp PROPERTIES
                            COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast;-DNDEBUG;-Wno-uninitialized")
