# llvm-objdump and llvm-mca, for `scripts/arm loops`.
name: onnxrun-llvm
channels:
  - conda-forge
dependencies:
  - llvm-tools=22
