# Sourced by ./dev: format, lint and type checks.

sources() { git ls-files --cached --others --exclude-standard -- "$@" ':!tests/abi/frozen' ':!tests/abi/frozen_1_1/sluice'; }

# The lint and the format take Biome, and the types in JSDoc take TypeScript, whose script looks for CONDA_PREFIX.
lint_javascript() {
  say "biome and tsc"
  sources '*.js' '*.ts' | xargs biome check --error-on-warnings "$@"
  CONDA_PREFIX=$root/.env/base tsc --project jsconfig.json
}

lint() {
  build_main
  use_python_packages
  local c_files=('*.c' '*.h' '*.cpp' '*.hpp')
  if [ "${1:-}" = --fix ]; then
    sources "${c_files[@]}" | xargs clang-format -i
    ruff format --quiet
    ruff check --quiet --fix
  fi
  say "clang-format, ruff and mypy"
  sources "${c_files[@]}" | xargs clang-format --dry-run --Werror
  ruff format --quiet --check
  ruff check --quiet
  mypy --no-error-summary
  lint_javascript $([ "${1:-}" != --fix ] || echo --write)
  say "clang-tidy"
  python -c 'import json, sys; print(*dict.fromkeys(unit["file"] for unit in json.load(sys.stdin)), sep="\n")' \
    <build/compile_commands.json | xargs -P "$(nproc)" -n 1 clang-tidy -p build --quiet \
    "--extra-arg=-isystem$root/.env/base/include" --extra-arg=-fno-caret-diagnostics
}
