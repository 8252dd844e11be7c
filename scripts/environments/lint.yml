# The linters for C++ and shell. The Python ones are in requirements.txt.
name: onnxrun-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22
  - clang-22 # the built-in headers, which clang-tidy needs
  - shellcheck
