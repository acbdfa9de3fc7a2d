# What export_classifier.py needs. `make example-pipeline` installs it in build/exporter.
name: exporter
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - torchvision=*=cpu*
  - timm=1.0
  - onnx
