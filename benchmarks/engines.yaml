# Peers for embedding. ONNX Runtime has no build for the project's Python.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - onnxruntime
      - openvino
