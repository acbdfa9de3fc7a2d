# Static libraries, for .env/static. They cannot share .env, whose onnx package needs another protobuf.
name: clew-static
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libprotobuf-static=6
  - zstd-static
