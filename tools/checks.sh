# Sourced by ./dev: the test suites, and the checks that need a build of their own.

run_unit_tests() { ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure "${@:2}"; }

run_end_to_end_tests() { SLUICE_BUILD=$root/$1 python -m pytest --numprocesses "$(nproc)" "${@:2}"; }

# The CUDA build has the oldest LibTorch, so this also runs the first build's plugin binaries under a second host.
check_cuda() {
  prepare
  targets="product unit_tests test_plugins" build_cuda build-cuda
  run_unit_tests build-cuda
  SLUICE_PORTABLE_BUILD=$root/build run_end_to_end_tests build-cuda -m every_libtorch
}

check_gpu() {
  has_gpu || fail "found no GPU (nvidia-smi lists none); ./dev cuda compiles the CUDA build without one"
  [ $# = 0 ] || fail "gpu takes no arguments; for a machine with only pip's PyTorch, use ./dev gpu-kit"
  use_base_environment
  use_python_packages
  targets="product test_plugins" build_cuda build-gpu
  build-gpu/bin/sluice doctor
  SLUICE_DEVICE=cuda SLUICE_BUILD=$root/build-gpu python -m pytest tests/end_to_end/test_devices.py -m any_device
}

# Its ABI has grown, so the sanitizer also sees any access past the end of a 1.0 plugin's struct.
build_address() {
  build build-address "$root/.env/base" -DSLUICE_SANITIZE=address,undefined -DSLUICE_GROWN_ABI=ON -DSLUICE_WERROR=OFF \
    -DCMAKE_CXX_FLAGS_RELEASE=-O0 -DCMAKE_C_FLAGS_RELEASE=-O0
}

check_sanitize() {
  [[ ${1:-unit} =~ ^(unit|address|thread)$ ]] || fail "sanitize takes unit, address, thread or nothing, not $1"
  prepare
  # LibTorch keeps much for the life of the process. Leaked handles are counted by `sluice validate` instead.
  # A finding gets a status of its own, since some tests expect 1.
  export ASAN_OPTIONS=detect_leaks=0:alloc_dealloc_mismatch=0:allocator_may_return_null=1:exitcode=66
  export UBSAN_OPTIONS=print_stacktrace=1:exitcode=66
  local wanted="product unit_tests test_plugins"
  if [ "${1:-}" = unit ]; then
    targets="product unit_tests simulated_device frozen_plugins layouts" build_address
    run_unit_tests build-address
    run_end_to_end_tests build-address tests/end_to_end/test_abi.py
  fi
  if [ "${1:-address}" = address ]; then
    targets=$wanted build_address
    run_unit_tests build-address
    run_end_to_end_tests build-address -m "not (uninstrumented or soak or packaging)"
  fi
  if [ "${1:-thread}" = thread ]; then
    # The sanitizer cannot see OpenMP's own synchronization, so computing stays on one thread.
    targets=$wanted build build-thread "$root/.env/base" -DSLUICE_SANITIZE=thread -DSLUICE_WERROR=OFF \
      "-DCMAKE_CXX_FLAGS_RELEASE=-O0"
    OMP_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1 \
      run_unit_tests build-thread -R '^(run|data)$'
    TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1 run_end_to_end_tests build-thread -m "threads and not uninstrumented"
  fi
}

# fuzz_one SECONDS PARSER: its log and any input that fails are left in build-fuzz/.
fuzz_one() {
  local log=build-fuzz/$2.log
  if SLUICE_PARSER=$2 SLUICE_FUZZ_RUNS=build-fuzz/runs OMP_NUM_THREADS=1 ASAN_OPTIONS=detect_leaks=0:alloc_dealloc_mismatch=0 \
    build-fuzz/bin/fuzz_parsers "build-fuzz/corpus/$2" "-max_total_time=$1" -max_len=8192 -timeout=30 -rss_limit_mb=8192 \
    -close_fd_mask=3 -print_final_stats=1 "-artifact_prefix=build-fuzz/$2-" >"$log" 2>&1; then
    echo "$2: nothing found in $(sed -n 's/stat::number_of_executed_units: //p' "$log") inputs"
  else
    echo "$2: FAILED; see $log"
    return 1
  fi
}

# check_fuzz [SECONDS [PARSER...]]
check_fuzz() {
  targets=product prepare
  make_environment fuzz tests/fuzz/environment.yml
  local clang=$root/.env/fuzz/bin parsers=("${@:2}")
  targets=fuzz_parsers build build-fuzz "$root/.env/base" "-DCMAKE_C_COMPILER=$clang/clang" \
    "-DCMAKE_CXX_COMPILER=$clang/clang++" -DSLUICE_SANITIZE=address,undefined,fuzzer-no-link -DSLUICE_WERROR=OFF \
    "-DCMAKE_CXX_FLAGS_RELEASE=-O0" "-DCMAKE_EXE_LINKER_FLAGS=-L$root/.env/base/lib"
  python tests/fuzz/seeds.py build-fuzz
  [ $# -gt 1 ] || mapfile -t parsers < <(ls build-fuzz/corpus)
  export -f fuzz_one
  printf '%s\n' "${parsers[@]}" | xargs -n 1 -P "$(nproc)" bash -c 'fuzz_one "$@"' _ "${1:-60}"
}

check_soak() {
  prepare
  run_end_to_end_tests build -m soak
}

check_package() {
  prepare
  make_environment packaging packaging/environment.yml
  PATH=$PATH:$root/.env/packaging/bin run_end_to_end_tests build -m packaging "$@"
}
