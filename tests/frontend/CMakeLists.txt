target_sources(clew_tests PRIVATE ways.cpp)

# As a user would have opgen write them.
add_library(clew_test_operators OBJECT)
target_link_libraries(clew_test_operators PRIVATE clew_whole clew_internal)
target_compile_options(clew_test_operators PRIVATE -O0)
clew_add_operators(clew_test_operators opset11 OPSET 11)
clew_add_operators(clew_test_operators own_operators SCHEMAS own_operators.json)
target_link_libraries(clew_tests PRIVATE clew_test_operators)
