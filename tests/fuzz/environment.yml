# A compiler with libFuzzer, for ./dev fuzz.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22
  - compiler-rt=22
