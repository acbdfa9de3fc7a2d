# What stands in for a GPU: an OpenCL driver for the CPU, which brings another LLVM, and NVIDIA's assembler and header.
name: clew-gpu
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pocl-cpu=7.1
  - ocl-icd
  - cuda-nvcc-tools=12
  - cuda-cudart-dev=12
