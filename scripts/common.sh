# shellcheck shell=bash
# What the scripts share: installing the environments under .deps, and building with them.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
SPECS=$ROOT/scripts/environments
JOBS=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
ARCH=${ONNXRUN_ARCH:-$(uname -m)} # of what is built
TRIPLE=$ARCH-conda-linux-gnu

say() { echo "$*" >&2; }
die() { say "error: $*"; exit 1; }

# Prints the comment at the top of the script if that is what the arguments ask for.
offer_help() {
  [[ ${1-} == -h || ${1-} == --help ]] || return 0
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
  exit
}

[[ $(uname -sm) =~ ^Linux\ (x86_64|aarch64)$ ]] || die "onnxrun needs Linux on x86-64 or aarch64"
[[ $ARCH == "$(uname -m)" || $ARCH == aarch64 ]] || die "cannot build for $ARCH on $(uname -m)"

# conda's compilers do not work from a path with spaces, so such a checkout keeps its environments elsewhere.
if [[ $ROOT == *[[:space:]]* && ! -e $ROOT/.deps ]]; then
  elsewhere=${XDG_CACHE_HOME:-$HOME/.cache}/onnxrun/$(cksum <<<"$ROOT" | cut -d' ' -f1)
  mkdir -p "$elsewhere"
  ln -sfn "$elsewhere" "$ROOT/.deps"
fi
DEPS=$(realpath -m "${ONNXRUN_DEPS:-$ROOT/.deps}")

install_with_python() {
  local rattler=$DEPS/rattler pip=(python3 -m pip)
  if ! "${pip[@]}" --version &>/dev/null; then
    python3 -m venv "$DEPS/pip" &>/dev/null ||
      die "install micromamba, mamba or conda, or else Python 3 with pip, and run this again"
    pip=("$DEPS/pip/bin/python" -m pip)
  fi
  "${pip[@]}" install --quiet --upgrade --target "$rattler" --requirement "$SPECS/bootstrap.txt"
  PYTHONPATH=$rattler python3 "$SPECS/create.py" "$DEPS/cache" "$@"
}

# create_environment PREFIX YML: for this machine, or for the platform that CONDA_SUBDIR names.
create_environment() {
  local prefix=$1 packages tool
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^  - \([^ ]*\).*/\1/p' "$2")
  rm -rf "$prefix"
  for tool in micromamba mamba conda; do
    command -v "$tool" >/dev/null || continue
    CONDA_PKGS_DIRS=$DEPS/cache "$tool" create --yes --quiet --prefix "$prefix" \
      --override-channels --channel conda-forge "${packages[@]}"
    return
  done
  install_with_python "$prefix" "${packages[@]}"
}

# install_once NAME SPEC COMMAND...: runs COMMAND unless it has succeeded in the environment NAME for this SPEC.
# An environment that these scripts did not make has no folder of stamps, and is used as it is.
install_once() {
  local stamps=$DEPS/$1.stamps spec=$2 wanted
  [[ -d $DEPS/$1 && ! -d $stamps ]] && return
  [[ -d $DEPS/$1 ]] || rm -f "$stamps"/*
  wanted=$(echo "$DEPS" && cat "$spec") # an environment does not survive being moved
  local stamp=$stamps/${spec##*/}
  [[ $(cat "$stamp" 2>/dev/null) == "$wanted" ]] && return

  mkdir -p "$stamps"
  (
    flock 9
    [[ $(cat "$stamp" 2>/dev/null) == "$wanted" ]] && exit
    say "Installing ${spec#"$ROOT/"} into .deps/$1"
    if [[ $spec == *.yml ]]; then rm -f "$stamps"/*; else rm -f "$stamp"; fi
    "${@:3}" >&2
    echo "$wanted" >"$stamp"
  ) 9>"$DEPS/lock"
}

# use_environment NAME [YML]
use_environment() {
  local spec=${2:-$SPECS/$1.yml}
  install_once "$1" "$spec" create_environment "$DEPS/$1" "$spec"
  export PATH=$DEPS/$1/bin:$PATH
}

# use_python [REQUIREMENTS]: with requirements.txt, and with the given file as well.
use_python() {
  local file
  export PYTHONNOUSERSITE=1
  use_environment python
  for file in requirements.txt "$@"; do
    install_once python "$SPECS/$file" "$DEPS/python/bin/python" -m pip install --quiet --root-user-action ignore \
      --requirement "$SPECS/$file"
  done
}

# Each architecture has its TOOLS and LIBRARIES, the use_tools that installs them, and the CMake options of its TOOLCHAIN.
if [[ $ARCH == aarch64 ]]; then
  source "$ROOT/scripts/arm.sh"
else
  TOOLS=$DEPS/build
  LIBRARIES=$TOOLS
  TOOLCHAIN=(-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold -DCMAKE_SHARED_LINKER_FLAGS=-fuse-ld=mold)
  use_tools() { use_environment build "$ROOT/environment.yml"; }
fi

# configure FOLDER [CMAKE_OPTION...]: starts afresh if the folder was made for other tools or another checkout.
configure() {
  local folder=$ROOT/$1 cache=$ROOT/$1/CMakeCache.txt
  use_tools
  if [[ -f $folder/build.ninja && -z $(find "$TOOLS.stamps" -type f -newer "$folder/build.ninja" 2>/dev/null) ]] &&
    grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$ROOT" "$cache" && grep -qF "=$TOOLS/" "$cache"; then
    return
  fi
  cmake --fresh --log-level=WARNING -S "$ROOT" -B "$folder" -G Ninja -DCMAKE_CXX_COMPILER="$TOOLS/bin/$TRIPLE-g++" \
    -DCMAKE_PREFIX_PATH="$LIBRARIES" "${TOOLCHAIN[@]}" "${@:2}" >&2
}

# compile FOLDER TARGET...
compile() { cmake --build "$ROOT/$1" --parallel "$JOBS" --target "${@:2}" >&2; }

# What clang needs in order to see the same standard library as the build's own compiler.
# shellcheck disable=SC2034
CLANG_FLAGS=(--target="$TRIPLE" --gcc-toolchain="$TOOLS" --sysroot="$TOOLS/$TRIPLE/sysroot")
