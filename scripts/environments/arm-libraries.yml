# The aarch64 libraries that come as packages. The others are built from arm-sources.txt.
name: onnxrun-arm-libraries
channels:
  - conda-forge
dependencies:
  - libprotobuf=6.33.5
  - libhwy
  - spdlog
  - nlohmann_json
  - libjpeg-turbo
  - libpng
  - libtiff
  - libwebp-base
  - re2
  - zlib
