target_sources(clew_tests PRIVATE exactly.cpp reference.cpp)

# The type factory is shared by every thread, and small enough to build a second time.
file(GLOB factory CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/types/*.cpp)
add_executable(clew_types_tsan ../types/quantized_test.cpp ${factory})
target_include_directories(clew_types_tsan PRIVATE ..)
target_link_libraries(clew_types_tsan PRIVATE clew_internal clew_os GTest::gmock_main)
target_compile_options(clew_types_tsan PRIVATE -O0 -fsanitize=thread)
target_link_options(clew_types_tsan PRIVATE -fsanitize=thread)
add_test(NAME clew_types_tsan COMMAND clew_types_tsan --gtest_brief=1)
