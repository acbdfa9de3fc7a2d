# What the chat example is compared with. `make bench-chat` installs it in build/chat-peers.
name: chat-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - gguf
  - pytorch-cpu
  - transformers
  - pip
