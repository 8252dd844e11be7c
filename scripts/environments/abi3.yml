# Only its headers are used: for the wheel's module for Python 3.12 and later.
name: onnxrun-abi3
channels:
  - conda-forge
dependencies:
  - python=3.12
