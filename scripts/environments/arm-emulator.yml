# Runs aarch64 programs on x86-64, and estimates the speed of their loops.
name: onnxrun-arm-emulator
channels:
  - conda-forge
dependencies:
  - qemu-execve-aarch64
  - llvm-tools=22
