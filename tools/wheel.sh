# Sourced by ./dev: the wheel, and the kit for a machine with a GPU.

kit_torch=2.11.0

# use_wheel_environment VERSION: compilers and libraries from conda-forge, and that PyTorch from pip.
use_wheel_environment() {
  make_environment wheel packaging/wheel.yml
  wheel_tools=$root/.env/wheel
  export PATH=$wheel_tools/bin:$PATH CC=$wheel_tools/bin/cc CXX=$wheel_tools/bin/c++ CMAKE_GENERATOR=Ninja
  export CCACHE_DIR=${CCACHE_DIR:-$root/.env/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  unset PYTHONPATH
  [ "$(cat "$wheel_tools/.torch" 2>/dev/null)" != "$1" ] || return 0
  say "installing PyTorch $1 from pip"
  local cuda install=(uv pip install --quiet --python "$wheel_tools/bin/python" --system)
  python -m pip install --quiet --root-user-action=ignore uv
  "${install[@]}" "torch==$1.*" "scikit-build-core>=1.2" auditwheel wheel
  # CUDA's headers need these, which PyTorch does not install.
  cuda=$(python -W ignore -c 'import torch; print(torch.version.cuda)')
  "${install[@]}" "nvidia-cuda-crt==$cuda.*" "nvidia-cuda-cccl==$cuda.*" || say "found no headers for CUDA $cuda"
  echo "$1" >"$wheel_tools/.torch"
}

# require_version_at_most FOLDER NAME_VERSION: of the symbols that its binaries need.
require_version_at_most() {
  local newest
  newest=$({
    echo "$2"
    find "$1" -type f \( -name '*.so*' -o -name sluice \) -exec readelf --version-info {} + | grep -oE "Name: ${2%_*}_[0-9.]+"
  } | sed 's/Name: //' | sort --version-sort | tail -n 1)
  [ "$newest" = "$2" ] || fail "the wheel needs $newest, which is newer than its tag allows"
}

# build_wheel [VERSION]: leaves one wheel in dist/, for that minor version of PyTorch.
build_wheel() {
  local torch=${1:-$kit_torch} folder excluded=()
  use_wheel_environment "$torch"
  folder=$root/build-wheel/$torch
  rm -rf "$folder"/{notices,plain,repaired,unpacked}
  mkdir -p "$folder/notices" dist
  python packaging/notices.py "$folder/notices" hdf5 libboost-headers nlohmann_json cli11 fmt highfive xxhash fast_float \
    libjpeg-turbo libpng libtiff giflib libwebp-base libzip libutf8proc libfaiss pugixml yaml-cpp libstdcxx
  say "building the wheel"
  # The program is a process of its own, so it can bring a newer libstdc++ than the system's, which LibTorch then shares.
  CMAKE_PREFIX_PATH=$wheel_tools CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) python -m pip wheel --quiet --no-build-isolation --no-deps \
    --wheel-dir "$folder/plain" "-Cbuild-dir=$folder/cmake" -Ccmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache \
    "-Ccmake.define.SLUICE_BUNDLED_RUNTIME=$wheel_tools/lib/libstdc++.so.6;$wheel_tools/lib/libgcc_s.so.1" \
    "-Ccmake.define.SLUICE_NOTICES=$folder/notices" . >&2
  # PyTorch brings the first three. A second OpenMP would have threads of its own.
  for name in 'libtorch*' 'libc10*' 'libgomp*' 'libstdc++*' 'libgcc_s*'; do excluded+=(--exclude "$name"); done
  # auditwheel holds libstdc++'s versions against the system's even where the wheel brings its own. So it is told of a
  # new system, and the versions of glibc and zlib are checked here.
  LD_LIBRARY_PATH=$wheel_tools/lib auditwheel repair --plat "manylinux_2_39_$(uname -m)" --only-plat --strip \
    "${excluded[@]}" --wheel-dir "$folder/repaired" "$folder"/plain/*.whl 2>"$folder/auditwheel.log" || {
    tail -n 5 "$folder/auditwheel.log" >&2
    fail "auditwheel could not repair the wheel"
  }
  python -m wheel unpack --dest "$folder/unpacked" "$folder"/repaired/*.whl >/dev/null
  require_version_at_most "$folder/unpacked" GLIBC_2.28
  require_version_at_most "$folder/unpacked" ZLIB_1.2.9
  # conda's compiler adds its own folder to every library's search path, and auditwheel leaves it where it grafts nothing.
  find "$folder"/unpacked/*/sluice/native -name '*.so' -exec patchelf --force-rpath --shrink-rpath --allowed-rpath-prefixes '$ORIGIN' {} \;
  rm -f dist/sluice-*.whl
  python -m wheel pack --dest-dir dist "$folder"/unpacked/* >/dev/null
  python -m wheel tags --remove --platform-tag "manylinux_2_28_$(uname -m)" dist/sluice-*.whl >/dev/null
  say "wrote" dist/sluice-*.whl
}

build_kit() {
  local unpacked site
  build_wheel "$kit_torch"
  rm -rf .kit
  mkdir .kit
  cp dist/sluice-*.whl tests/gpu_kit/*.py tests/gpu_kit/run .kit/
  # The profiler is a native plugin, built as a user would build one.
  unpacked=$(echo "$root/build-wheel/$kit_torch"/unpacked/*)
  site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  cmake -S tests/gpu_kit -B build-wheel/profiler -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_SKIP_RPATH=ON \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "-DCMAKE_PREFIX_PATH=$unpacked/sluice/native;$site/torch" >/dev/null
  cmake --build build-wheel/profiler >&2
  install -D --strip build-wheel/profiler/profiler.so .kit/plugins/profiler.so
  [ "$(du -sm .kit | cut -f1)" -le 52 ] || fail "the kit has grown past 52 MiB"
  say "wrote .kit/ ($(du -sh .kit | cut -f1)); .kit/run lists its parts"
}
