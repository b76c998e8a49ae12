# shellcheck shell=bash
# Sourced by scripts/package. Puts into $tools a compiler for glibc 2.28 and static libraries for it.

compiler=$tools/compiler/bin/x86_64-conda-linux-gnu
libraries=$tools/libraries
licences=$libraries/licences
rocm=$tools/rocm

# once NAME ARGUMENTS: runs make_NAME, unless it has already finished with these arguments.
once() {
  local stamp=$tools/done-$*
  [[ ! -f $stamp ]] || return 0
  echo "== getting $*" >&2
  "make_$1" "${@:2}" >&2
  touch "$stamp"
}

conda_environment() {
  rm -rf "$1"
  micromamba create -y -p "$1" --override-channels -c conda-forge "${@:2}" >"$1.log" 2>&1 || { cat "$1.log" && false; }
}

# keep_licences ENVIRONMENT PACKAGES
keep_licences() {
  local package record
  for package in "${@:2}"; do
    record=$(echo "$1/conda-meta/$package"-[0-9]*.json)
    mkdir -p "$licences"
    cp -rT "$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")/info/licenses" \
      "$licences/$(basename "${record%-*}")"
  done
}

# private_apt ARGUMENTS: apt-get with lists of its own, so that the machine's sources stay as they are.
private_apt() {
  apt-get -qq -o Dir::Etc::SourceList="$tools/apt/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::State::Lists="$tools/apt/lists" -o Dir::Cache="$tools/apt" -o APT::Sandbox::User="$(id -un)" "$@"
}

make_apt() {
  mkdir -p "$tools/apt/lists/partial"
  local debian=('Created-By: Packages' 'Origin: Debian' 'Component: main')
  # shellcheck disable=SC2016
  {
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' "${debian[@]}"
    apt-get indextargets --format 'deb $(REPO_URI) forky main' "${debian[@]}" 'Label: Debian'
  } | sort -u >"$tools/apt/sources.list"
  private_apt update
}

# debian_source PACKAGE: enters its patched source.
debian_source() {
  rm -rf "$tools/sources/$1"
  mkdir -p "$tools/sources/$1"
  cd "$tools/sources/$1" || return
  private_apt source "$1"
  cd "$1"-*/ || return
  mkdir -p "$licences/${PWD##*/}"
  cp debian/copyright "$licences/${PWD##*/}"
}

make_compiler() {
  conda_environment "$tools/compiler" gxx_impl_linux-64=12.4 sysroot_linux-64=2.28
  # It would write its own folder into every file's search path.
  sed -i "s| *%{!static:-rpath [^}]*}||; s| *-rpath $tools/compiler/lib||" "$("$compiler-g++" -print-file-name=specs)"
}

make_libraries() {
  conda_environment "$libraries" --no-deps yaml-cpp-static=0.8 expat=2 zlib=1 nlohmann_json=3.11 cli11=2.4 \
    libboost-headers=1.84 libboost-devel=1.84 rdma-core=53 libdrm=2.4.114 libnuma=2.0.16
  rm -rf "$libraries"/lib/lib{expat,z}.so* "$libraries"/lib/cmake/expat*
  sed -i '/^Requires.private/d' "$libraries/lib/pkgconfig/libibverbs.pc"
  keep_licences "$libraries" yaml-cpp-static expat zlib nlohmann_json cli11 libboost-headers
  install -D -m 644 -t "$licences/libstdc++-and-libgcc" /usr/share/common-licenses/GPL-3 \
    "$tools/compiler/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"
}

# conda-forge has no static build of the next three.
make_fmt() (
  debian_source fmtlib
  cmake -G Ninja -B b -DCMAKE_CXX_COMPILER="$compiler-g++" -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DFMT_TEST=OFF -DFMT_DOC=OFF \
    -DCMAKE_INSTALL_PREFIX="$libraries" -DCMAKE_INSTALL_LIBDIR=lib
  cmake --build b --target install
)

make_hwloc() (
  debian_source hwloc
  ./configure -q CC="$compiler-gcc" CFLAGS=-O2 --prefix="$libraries" --enable-static --disable-shared --with-pic \
    --disable-{io,libxml2,libudev,cairo,plugins,maintainer-mode,dependency-tracking}
  make -s -j "$jobs" -C hwloc install
  make -s -C include install
  install -D -m 644 -t "$libraries/lib/pkgconfig" hwloc.pc
)

make_sqlite() (
  debian_source sqlite3
  ./configure -q --disable-tcl
  make -s sqlite3.c
  "$compiler-gcc" -O1 -fPIC -DSQLITE_OMIT_LOAD_EXTENSION -c sqlite3.c
  "$compiler-ar" rcs "$libraries/lib/libsqlite3.a" sqlite3.o
  cp sqlite3.h "$libraries/include"
)

# The module is linked to the first runtime of ROCm 6, so that it calls nothing that a later one added.
make_rocm() {
  conda_environment "$rocm" --no-deps rocr-runtime=6.3.3 rocm-device-libs=6.4.3
  conda_environment "$tools/hip" --no-deps hip-runtime-amd=6.0.2
  cp -a "$tools"/hip/lib/libamdhip64.so* "$rocm/lib"
  keep_licences "$rocm" rocr-runtime rocm-device-libs
  # conda-forge has no headers for HIP, and Debian 12 has only those of HIP 5.
  (cd "$rocm" && private_apt download libamdhip64-dev/forky && dpkg -x libamdhip64-dev_*.deb debian)
  cp -r "$rocm/debian/usr/include/hip" "$rocm/include"
  install -D "$rocm/debian/usr/share/doc/libamdhip64-dev/copyright" "$licences/hip-headers/copyright"
  if ! grep -q 'HIP_VERSION_MAJOR 6$' "$rocm/include/hip/hip_version.h"; then
    echo "Debian no longer has the headers of HIP 6. Name an installed ROCm with --rocm." >&2
    return 1
  fi
  mkdir -p "$rocm/bin"
  # Version 6 of the code object, which is Clang's default, would need ROCm 6.3.
  cat >"$rocm/bin/hipcc" <<END
#!/bin/sh
exec clang++-22 -x hip -nogpuinc -isystem "$rocm/include" -include __clang_hip_runtime_wrapper.h -mcode-object-version=5 \\
  -D__AMDGCN_WAVEFRONT_SIZE=64 --hip-device-lib-path="$rocm/lib/amdgcn/bitcode" --hip-version=6.4 \\
  --sysroot="$("$compiler-gcc" -print-sysroot)" \\
  -isystem "\$(clang++-22 -print-resource-dir)/include/cuda_wrappers" \\
  -isystem "$(echo "$tools"/compiler/lib/gcc/*/*/include/c++)" \\
  -isystem "$(echo "$tools"/compiler/lib/gcc/*/*/include/c++/x86_64-*)" "\$@"
END
  chmod +x "$rocm/bin/hipcc"
}

# The CUDA module has the toolkit's runtime inside it. Each way of installing a toolkit has its own place for the licence.
keep_cuda_licence() {
  local toolkit licence
  toolkit=$(dirname "$(realpath "$1")")/..
  for licence in "$toolkit"/EULA.txt "$toolkit"/*/nvidia_cuda_runtime*/licenses/* /usr/share/doc/cuda-cudart-*/copyright; do
    [[ ! -f $licence ]] || { install -D -m 644 "$licence" "$licences/cuda-runtime/EULA.txt" && return; }
  done
  return 1
}

# For the tests of the packages.
make_old_compiler() { conda_environment "$tools/old" gxx_impl_linux-64=8.5 sysroot_linux-64=2.28 libstdcxx-ng=8.5; }

make_python() {
  conda_environment "$tools/python$1" "python=$1" pip pybind11=3.0 scikit-build-core numpy
  keep_licences "$tools/python$1" pybind11
}
