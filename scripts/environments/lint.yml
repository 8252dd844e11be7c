# The C++ linters. The Python ones are in requirements.txt.
name: onnxrun-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22
