# Sourced by ./dev: conda-forge environments under .env/, and the builds that use them.

# make_environment NAME FILE: creates .env/NAME from FILE, unless it is already up to date.
make_environment() {
  local prefix=$root/.env/$1 file=$root/$2 tool
  cmp -s "$file" "$prefix/.made-from" && return
  tool=$(command -v micromamba mamba conda | head -n 1) || true
  [ -n "$tool" ] || fail "found none of micromamba, mamba or conda. To get one without root, run
  \"\${SHELL}\" <(curl -L micro.mamba.pm)
and open a new shell, or see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  say "creating .env/$1 from $2 (first time only)"
  rm -rf "$prefix"
  mkdir -p "$root/.env"
  local create=(env create --yes)
  [ "$(basename "$tool")" != micromamba ] || create=(create --yes)
  # The override lets the CUDA packages install on a machine without a driver, where they compile and link.
  CONDA_OVERRIDE_CUDA=13.2 "$tool" "${create[@]}" --prefix "$prefix" --file "$file" >"$prefix.log" 2>&1 || {
    tail -n 30 "$prefix.log" >&2
    fail "could not create the environment; the whole log is in $prefix.log"
  }
  cp "$file" "$prefix/.made-from"
}

use_base_environment() {
  make_environment base environment.yml
  export PATH=$root/.env/base/bin:$PATH
}

# A few Python packages for pretrained models, text and the tests have no conda-forge build that fits this environment.
use_python_packages() {
  local stamp=$root/.env/base/.pip-made-from
  cmp -s "$root/tests/requirements.txt" "$stamp" || {
    python -m pip install --quiet --root-user-action=ignore --no-deps -r "$root/tests/requirements.txt"
    # PyPI's torchvision has compiled operators only for a PyTorch with CUDA, and two of its lines assume them. That
    # would stop `import timm`, and every model of transformers. Its own register_meta asks first.
    sed -i -E 's/^@torch.library.register_fake\("torchvision::(q?nms)"\)/@register_meta("\1")/' \
      "$root"/.env/base/lib/python3*/site-packages/torchvision/_meta_registrations.py
    cp "$root/tests/requirements.txt" "$stamp"
  }
  export PYTHONPATH=$root/sdk/python:$root/tests
}

has_gpu() { command -v nvidia-smi >/dev/null && nvidia-smi -L 2>/dev/null | grep -q '^GPU'; }

# build FOLDER LIBTORCH [CMAKE ARGUMENTS]: configures FOLDER if its settings changed, then builds $targets (or all).
build() {
  local folder=$root/$1 libtorch=$2 base=$root/.env/base
  shift 2
  local settings=(-G Ninja -DSLUICE_TESTS=ON -DSLUICE_WERROR=ON "-DCMAKE_PREFIX_PATH=$base"
    "-DSLUICE_TORCH_LIBRARY=$libtorch/lib/libtorch_cpu.so" "-DCMAKE_BUILD_RPATH=$libtorch/lib;$base/lib"
    "-DCMAKE_C_COMPILER=$base/bin/cc" "-DCMAKE_CXX_COMPILER=$base/bin/c++" "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG"
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_LINKER_TYPE=MOLD "$@")
  # With relative paths, a second build folder reuses every object that does not depend on LibTorch.
  export CCACHE_DIR=${CCACHE_DIR:-$root/.env/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  if [ "$(cat "$folder/.settings" 2>/dev/null)" != "${settings[*]}" ]; then
    mkdir -p "$folder"
    cmake --fresh -S "$root" -B "$folder" "${settings[@]}" >"$folder/configure.log" 2>&1 || {
      cat "$folder/configure.log" >&2
      fail "CMake could not configure $folder"
    }
    echo "${settings[*]}" >"$folder/.settings"
  fi
  cmake --build "$folder" --parallel "$(nproc)" --target ${targets:-all} >&2
}

build_cuda() {
  make_environment cuda environment-cuda.yml
  build "$1" "$root/.env/cuda"
}

# Builds build/, with CUDA where there is a GPU. SLUICE_CUDA=0 or 1 decides instead.
build_main() {
  use_base_environment
  if [ "${SLUICE_CUDA:-$(has_gpu && echo 1)}" = 1 ]; then build_cuda build; else build build "$root/.env/base"; fi
}
