context:
  version: 0.1.0

package:
  name: clew
  version: ${{ version }}

source:
  path: ..

build:
  number: 0
  skip: not linux
  script:
    - >-
      cmake -G Ninja -B build $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=$PREFIX -DCMAKE_PREFIX_PATH=$PREFIX
      -DCMAKE_BUILD_TYPE=None -DCLEW_BUILD_TESTS=OFF -DCLEW_BUNDLE_LIBRARIES=OFF -DCLEW_DOT:STRING=dot
      -DCLEW_STATIC_PREFIX=$PREFIX -DCLEW_ONNX_SOURCES=$BUILD_PREFIX/lib/python3.11/site-packages/onnx
    - cmake --build build --parallel $CPU_COUNT --target install

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - clang 22.*
    - cmake >=3.29
    - ninja
    # For its C++ sources. It needs another protobuf than the host's.
    - onnx 1.22.*
    - python 3.11.*
  host:
    - libprotobuf-static 6.*
    - libabseil
    - onnxruntime-cpp ==1.24.2 *cpu
    - llvmdev 22.*
    - zlib
    - zstd-static
    - libxml2-devel
    - libboost-headers
    - fmt
    - cli11
    - nlohmann_json
    - dlpack
    - xxhash
  run:
    # For `clew compile --shared`.
    - lld 22.*
    # Any build will do, so a user may pick one for a GPU.
    - onnxruntime-cpp >=1.24.2,<2
  ignore_run_exports:
    # All but ONNX Runtime are linked statically.
    from_package: [fmt, libprotobuf-static, libxml2-devel, llvmdev, onnxruntime-cpp, xxhash, zlib, zstd-static]
  run_exports:
    - ${{ pin_subpackage('clew', upper_bound='x.x') }}

tests:
  - script:
      - cmake -G Ninja -S packaging/test -B build -DCMAKE_PREFIX_PATH=$PREFIX
      - cmake --build build
      - build/maze --built-in --save maze.onnx | grep 'All three agree'
      - clew run maze.onnx
    files:
      source: [packaging/test/, examples/maze/, examples/support/]
    requirements:
      run:
        - ${{ compiler('cxx') }}
        - cmake
        - ninja
        - cli11
        - fmt

about:
  summary: ONNX models as typed C++ functions, and a compiler for them
  # LLVM, ONNX, protobuf, fmt, xxHash, zlib, zstd and Boost.PFR are in the package too.
  license: Apache-2.0 AND Apache-2.0 WITH LLVM-exception AND BSD-2-Clause AND BSD-3-Clause AND BSL-1.0 AND MIT AND Zlib
  license_file: LICENSE
