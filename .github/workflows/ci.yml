# Runs the steps of .ci/run side by side, each on a fresh Debian 12. No runner has a GPU, so CUDA and HIP are only compiled.
# The step `openmp` tests the generator and the Python package. A second job runs the two commands on other systems.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.steps }}
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        steps: [style tidy, openmp, sanitize_all, cuda_all, hip_all]
    steps:
      - name: Install git
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates curl git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - name: Install CUDA
        if: matrix.steps == 'cuda_all'
        run: |
          curl -fsSL -o /tmp/keyring.deb https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64/cuda-keyring_1.1-1_all.deb
          dpkg -i /tmp/keyring.deb
          apt-get update
          apt-get install -y --no-install-recommends cuda-compiler-13-0 cuda-cudart-dev-13-0 cuda-driver-dev-13-0 libcufft-dev-13-0
          echo /usr/local/cuda-13.0/bin >> "$GITHUB_PATH"
      - run: .ci/run ${{ matrix.steps }}

  systems:
    name: ${{ matrix.image }}
    runs-on: ubuntu-latest
    container: ${{ matrix.image }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        image: ["debian:13", "ubuntu:24.04", "fedora:latest"]
    steps:
      - name: Install git
        run: |
          if command -v dnf; then dnf install -y git; else apt-get update && apt-get install -y ca-certificates git; fi
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - run: scripts/run
      - run: scripts/test --parallel 4
