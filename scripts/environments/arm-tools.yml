# What the program is built with for aarch64. These run on the machine that builds, be it x86-64 or aarch64.
name: onnxrun-arm-tools
channels:
  - conda-forge
dependencies:
  - gxx_linux-aarch64=15
  - sysroot_linux-aarch64=2.28
  - cmake>=3.25
  - ninja
  - ccache
  - libprotobuf=6.33.5 # for protoc, which must match the library in arm-libraries.yml
  - cli11 # of this and the next two, only the headers are used
  - utfcpp
  - xxhash
