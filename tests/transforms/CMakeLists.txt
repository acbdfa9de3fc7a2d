target_sources(clew_tests PRIVATE checks.cpp)
