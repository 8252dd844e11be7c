# shellcheck shell=bash
# The tools and libraries for aarch64, on that or on x86-64. common.sh reads this file.

TOOLS=$DEPS/arm-tools
LIBRARIES=$DEPS/arm-libraries
SYSROOT=$TOOLS/$TRIPLE/sysroot
QEMU=("$DEPS/qemu/bin/qemu-aarch64" -L "$SYSROOT")
TOOLCHAIN=(-DCMAKE_FIND_ROOT_PATH="$LIBRARIES;$SYSROOT" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}"=ONLY"
  -DCMAKE_{EXE,SHARED}_LINKER_FLAGS="-Wl,-rpath-link,$LIBRARIES/lib")

is_cross_build() { [[ $(uname -m) != aarch64 ]]; }
if is_cross_build; then
  TOOLCHAIN+=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
    -DCMAKE_CROSSCOMPILING_EMULATOR="$(IFS=';' && echo "${QEMU[*]}")")
fi

# debian_apt ARGUMENT...: apt-get on Debian 13's packages. Its lists are under .deps, and the system's stay as they are.
debian_apt() {
  local state=$DEPS/cache/apt keyring=/usr/share/keyrings/debian-archive-keyring.gpg
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/none"
    -o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$state"
    -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)")
  [[ -f $keyring && $(command -v apt-get) ]] || die "this needs apt-get and the package debian-archive-keyring"
  mkdir -p "$state"/{lists/partial,none}
  printf "%s [signed-by=$keyring] http://deb.debian.org/debian trixie main\n" deb deb-src >"$state/sources.list"
  "${apt[@]}" update
  "${apt[@]}" "$@"
}

install_qemu() (
  mkdir -p "$DEPS/qemu"
  cd "$DEPS/qemu" || exit
  debian_apt download "$(grep -v '^#' "$SPECS/qemu.txt")"
  dpkg-deb --fsys-tarfile ./*.deb | tar --extract --strip-components=2 ./usr/bin/qemu-aarch64
  rm ./*.deb
)

# build_source NAME ORIGIN [CMAKE_OPTION...]
build_source() (
  local work=$DEPS/cache/sources/$1 notices=$LIBRARIES/share/source-licences/$1
  [[ $(cat "$notices.built" 2>/dev/null) == "$*" ]] && exit
  say "Building $1 from source"
  rm -rf "$work"
  mkdir -p "$work/source" "$notices"
  cd "$work" || exit
  if [[ $2 == debian ]]; then
    debian_apt source --tar-only --only-source "$1"
    rm -f ./*.asc
  else
    python3 -m pip download --quiet --no-deps --no-binary "$1" "$2"
  fi
  tar --extract --strip-components=1 --directory source --file ./*.tar.*
  {
    cmake -S source -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_POLICY_VERSION_MINIMUM=3.5 \
      -DCMAKE_C_COMPILER="$TOOLS/bin/$TRIPLE-gcc" -DCMAKE_CXX_COMPILER="$TOOLS/bin/$TRIPLE-g++" "${TOOLCHAIN[@]}" \
      -DCMAKE_{PREFIX_PATH,INSTALL_PREFIX}="$LIBRARIES" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_CXX_STANDARD=20 \
      -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF \
      -DProtobuf_PROTOC_EXECUTABLE="$TOOLS/bin/protoc" "${@:3}" &&
      cmake --build build --parallel "$JOBS" --target install
  } &>log || die "$1 did not build: see $work/log"
  find source -maxdepth 1 -type f \( -name 'COPYING*' -o -name 'LICEN[CS]E*' -o -name 'NOTICE*' \) -exec cp {} "$notices" \;
  basename ./*.tar.* >"$notices.version"
  echo "$*" >"$notices.built"
  rm -rf "$work"
)

build_sources() {
  local words
  while read -r -u 8 -a words; do
    [[ ${words[0]} == "#" ]] || build_source "${words[@]}"
  done 8<"$1"
}

use_sources() { install_once arm-libraries "$SPECS/$1" build_sources "$SPECS/$1"; }

create_libraries() {
  CONDA_SUBDIR=linux-aarch64 create_environment "$LIBRARIES" "$SPECS/arm-libraries.yml"
  (cd "$TOOLS" && cp -r --parents include/{CLI,utf8,utf8.h,xxhash.h} share/cmake/CLI11 "$LIBRARIES")
}

use_kernel_tools() {
  use_environment arm-tools
  if is_cross_build; then install_once qemu "$SPECS/qemu.txt" install_qemu; fi
  install_once arm-libraries "$SPECS/arm-libraries.yml" create_libraries
  use_sources arm-test-sources.txt
}

use_tools() {
  use_kernel_tools
  [[ -n ${KERNELS_ONLY-} ]] || use_sources arm-sources.txt
}
