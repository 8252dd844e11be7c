# What the program is built with. Python and the linters are in scripts/environments/.
name: onnxrun
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=15
  - sysroot_linux-64=2.28 # the program then runs on glibc 2.28 and later
  - cmake>=3.25
  - ninja
  - ccache
  - mold
  - onednn=3.13.*=threadpool* # runs on our own thread pool
  - libonnx=1.22
  - libprotobuf
  - libhwy
  - cli11
  - spdlog
  - nlohmann_json
  - libjpeg-turbo
  - libpng
  - libtiff
  - libwebp
  - libsndfile
  - soxr
  - libzip
  - re2
  - utfcpp
  - xxhash
  - zlib
  - gtest
