# A CUDA LibTorch and the toolkit's headers. Compilers and all other libraries come from environment.yml.
# This is also the oldest LibTorch that Sluice supports.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.10.0=cuda130_mkl*
  - cuda-version=13.2
  - cuda-crt-dev_linux-64
  - cuda-cudart-dev
  - cuda-nvtx-dev
  - libcublas-dev
  - libcusparse-dev
  - libcusolver-dev
  - nccl
