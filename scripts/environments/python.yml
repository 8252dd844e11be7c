# Exporting models, the tests that drive the program, and the peers that it is measured against.
name: onnxrun-python
channels:
  - conda-forge
dependencies:
  - python=3.11
  - onnx=1.22
  - pytorch=*=cpu*
  - torchvision=*=cpu*
  - numpy
  - scipy
  - pillow
  - matplotlib-base
  - tqdm
  - pytest
  - pytest-xdist
  - ffmpeg
  - jq
  - parallel
  - zsh
  - pip
