find_package(LLVM CONFIG REQUIRED)

# LLVM's own package would add the shared zlib and zstd.
find_library(CLEW_ZLIB libz.a REQUIRED)
set_property(TARGET LLVMSupport PROPERTY INTERFACE_LINK_LIBRARIES LLVMDemangle ${CLEW_ZLIB} ${CLEW_STATIC_PREFIX}/lib/libzstd.a)
llvm_map_components_to_libnames(llvm OrcJIT Passes X86CodeGen X86AsmParser AArch64CodeGen ARMCodeGen
                                WebAssemblyCodeGen NVPTXCodeGen)

clew_layer(native ${llvm})
target_sources(clew_native PRIVATE runtime/caller.c runtime/memory.c runtime/messages.c runtime/run.c runtime/state.c
                                   runtime/system.c runtime/threads.c runtime/gpu/cuda.c runtime/gpu/drivers.c
                                   runtime/gpu/mirrors.c runtime/gpu/opencl.c)
# The cache tells builds apart by their ID.
target_link_options(clew_native INTERFACE LINKER:--gc-sections LINKER:--build-id)
target_include_directories(clew_native SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
# These call generated code, before which UBSan would look for a signature that is not there.
set_source_files_properties(runtime/run.c runtime/threads.c
                            PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

# What goes into ahead-of-time libraries is part of libclew: their runtime as bitcode, and the start of their headers.
find_program(CLEW_CLANG clang-${LLVM_VERSION_MAJOR} HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
set(folder ${CMAKE_CURRENT_SOURCE_DIR})
set(embedded ${folder}/runtime/interface.h)
# The triples of codegen/platforms.cpp.
set(flags_x86_64-unknown-linux-gnu -fPIC)
set(flags_aarch64-unknown-linux-gnu -fPIC)
set(flags_thumbv7em-none-eabihf -mcpu=cortex-m4 -Oz)
set(flags_wasm32-unknown-unknown -Oz)
# Further arguments are flags.
macro(add_runtime name triple)
  set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/${name}.bc)
  add_custom_command(
    OUTPUT ${bitcode}
    COMMAND ${CLEW_CLANG} --no-default-config --target=${triple} -std=c11 -ffreestanding -nostdlibinc -Os
            ${flags_${triple}} ${ARGN} -fno-stack-protector -Wall -Wextra -Werror -I${PROJECT_SOURCE_DIR}/src
            -emit-llvm -c ${folder}/library/library.c -o ${bitcode} -MD -MF ${bitcode}.d
    DEPENDS library/library.c
    DEPFILE ${bitcode}.d
    VERBATIM)
  list(APPEND embedded ${bitcode})
endmacro()
foreach(triple IN ITEMS x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu x86_64-pc-windows-gnu arm64-apple-macosx11
                        x86_64-apple-macosx10.15 wasm32-unknown-unknown thumbv7em-none-eabihf)
  add_runtime(${triple} ${triple})
endforeach()
add_runtime(x86_64-gpu x86_64-unknown-linux-gnu -DCLEW_FOR_A_GPU)
add_runtime(aarch64-gpu aarch64-unknown-linux-gnu -DCLEW_FOR_A_GPU -mno-outline-atomics)
clew_embed(clew_native ${embedded})
set_source_files_properties(codegen/platforms.cpp library/library.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(codegen/linker.cpp PROPERTIES COMPILE_DEFINITIONS CLEW_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
