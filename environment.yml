name: clew
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build tools
  - gxx_linux-64=14
  - cmake>=3.29
  - ninja
  - ccache
  - mold
  - patchelf
  - rattler-build
  - auditwheel
  # Libraries. More are in src/external/static.yml. Clew compiles ONNX from the sources in its Python package.
  - python=3.11
  - onnx=1.22
  - onnxruntime-cpp=1.24.2=*cpu
  - llvmdev=22
  - zlib
  - zstd
  - libxml2-devel
  - libboost-headers
  - fmt
  - cli11
  - nlohmann_json
  - dlpack
  - xxhash
  - graphviz
  - nanobind=2
  # Examples
  - libjpeg-turbo
  - libsndfile
  - libutf8proc
  # Tests, benchmarks and lint
  - gtest
  - pcre2
  - benchmark
  - eigen
  - clang-tools=22
  - clangxx=22
  - lld=22
  - onnxruntime=1.24.2=*cpu
  - huggingface_hub
  - skl2onnx
  - safetensors
  - tokenizers
  - matplotlib-base
  - pytest
  - ruff
  - mypy
