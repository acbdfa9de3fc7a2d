find_package(LLVM CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

clew_layer(native LLVM OpenMP::OpenMP_CXX)
target_include_directories(clew_native SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
