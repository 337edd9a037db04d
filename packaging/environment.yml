# The tool that builds the conda package, for ./dev package.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build
