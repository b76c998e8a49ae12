# shellcheck shell=bash
# Shared by scripts/run, scripts/test, scripts/package and .ci/run. Everything here prints to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${XFERLAB_BUILD:-$root/build}

# Installs those of the named Debian or Ubuntu packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu; assuming that these are installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs the package $2 unless the program $1 is already there, from wherever.
need_program() { command -v "$1" >/dev/null || packages+=("$2"); }

install_build_packages() {
  local packages=(libyaml-cpp-dev nlohmann-json3-dev libcli11-dev libfmt-dev libhwloc-dev libboost-dev libexpat1-dev
    zlib1g-dev libsqlite3-dev "$@")
  need_program c++ g++
  need_program cmake cmake
  need_program ninja ninja-build
  need_program pkg-config pkg-config
  # An installed ROCm or CUDA is always preferred. The distribution's is fetched only for a GPU that has none.
  if [[ -e /dev/kfd ]]; then
    packages+=(libdrm-dev libnuma-dev)
    [[ -d ${ROCM_PATH:-/opt/rocm} ]] || command -v hipcc >/dev/null || packages+=(hipcc libamdhip64-dev libhsakmt-dev)
  fi
  if [[ -e /dev/nvidiactl && ! -d ${CUDA_HOME:-/usr/local/cuda} ]] && ! command -v nvcc >/dev/null; then
    echo "This machine has an NVIDIA GPU but no CUDA toolkit. Install CUDA 12 or later, then delete $build." >&2
  fi
  install_packages "${packages[@]}"
  # For jobs of several machines. Everything local works without them, and a site's own MPI is preferred.
  packages=(libibverbs-dev ibverbs-providers)
  command -v mpicc >/dev/null || packages+=(libopenmpi-dev openmpi-bin)
  install_packages "${packages[@]}" || echo "Going on without ${packages[*]}" >&2
}

# configure FOLDER [CMAKE OPTIONS]: keeps the generator of a folder that is already configured.
configure() {
  local folder=$1 generator=()
  shift
  [[ -f $folder/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S "$root" -B "$folder" "${generator[@]}" "$@" >&2
}

# configure_sanitized FOLDER SANITIZERS [CMAKE OPTIONS]: without the GPU runtimes, which sanitizers cannot follow.
configure_sanitized() {
  configure "$1" -DXFERLAB_SANITIZE="$2" -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=Sanitize \
    -DCMAKE_CXX_FLAGS="-gline-tables-only -Wno-deprecated-declarations" -DXFERLAB_CUDA=OFF -DXFERLAB_HIP=OFF "${@:3}"
}
