# test_against_numpy.py runs this.
add_executable(numpy_cases cases.cpp)
target_link_libraries(numpy_cases PRIVATE clew clew_headers clew_internal)
target_compile_options(numpy_cases PRIVATE -O0)
