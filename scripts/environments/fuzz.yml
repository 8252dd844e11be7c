# Clang, with libFuzzer and the sanitizers' runtimes.
name: onnxrun-fuzz
channels:
  - conda-forge
dependencies:
  - clangxx=22
  - compiler-rt=22
