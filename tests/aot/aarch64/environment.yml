# What `make test-aarch64` adds: an emulator, and the C library of its machine.
name: clew-aarch64
channels:
  - conda-forge
  - nodefaults
dependencies:
  - qemu-execve-aarch64
  - sysroot_linux-aarch64=2.34
