# The Python in which `make peers` installs peers.txt. The newest JAX needs a newer one than .env has.
name: peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
