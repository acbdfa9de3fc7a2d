# Only Clang has libFuzzer. Other builds compile the source all the same, so that it keeps up with the library.
if(CLEW_FUZZ)
  add_executable(clew_fuzz readers.cpp)
  target_link_options(clew_fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(clew_fuzz OBJECT readers.cpp)
endif()
target_link_libraries(clew_fuzz PRIVATE clew_whole clew_internal)
