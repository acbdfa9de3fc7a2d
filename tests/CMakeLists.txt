find_package(GTest CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
file(GLOB oracle CONFIGURE_DEPENDS oracle/judge.cpp oracle/*/*.cpp)
add_executable(clew_tests ${sources} ${support} ${oracle})
target_include_directories(clew_tests PRIVATE .)
target_link_libraries(clew_tests PRIVATE clew_onnx clew_whole clew_internal GTest::gmock_main)
# The tests spend their time in the library, and build several times faster unoptimised.
target_compile_options(clew_tests PRIVATE -O0)
# The oracle's loops over elements are the exception. Its arithmetic must round as it is written.
list(FILTER oracle INCLUDE REGEX "/(reference/[^/]+|data.cpp|judge.cpp)$")
set_source_files_properties(${oracle} PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off")

find_path(CLEW_ONNX_TEST_DATA node/test_abs/model.onnx REQUIRED
          PATHS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES lib/python3.11/site-packages/onnx/backend/test/data)
target_compile_definitions(clew_tests PRIVATE CLEW_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                              CLEW_ONNX_TEST_DATA="${CLEW_ONNX_TEST_DATA}")

add_test(NAME clew_tests COMMAND clew_tests --gtest_brief=1)
add_subdirectory(frontend)
foreach(side IN ITEMS before after)
  add_test(NAME guard_pages_${side}
           COMMAND clew_tests --gtest_brief=1 --gtest_filter=GuardPages.*:Codegen.*:Differential.*:Narrow.*:Quantized.*:Sequences.*:LoopRanks.*:InPlace.*:Stream*)
  set_tests_properties(guard_pages_${side} PROPERTIES ENVIRONMENT CLEW_GUARD_PAGES=${side})
endforeach()
add_subdirectory(transforms)
add_subdirectory(numpy)
add_subdirectory(quant)
add_subdirectory(fuzz)
