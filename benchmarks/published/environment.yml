# The exporters and quantizers of `make bench-published`.
name: publisher
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - torchvision
  - pip
  - pip:
      - onnx==1.22.0
      - onnxruntime==1.24.2
      - onnxscript
      - transformers==4.57.6
      - optimum-onnx==0.1.0
      - timm
      - lightgbm
      - onnxmltools
      - onnxconverter-common
      - skl2onnx
      - pandas
      - scikit-image
