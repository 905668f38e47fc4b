# Runs the steps of .ci/run side by side, each on a fresh Debian 12. No runner has a GPU, so CUDA and HIP are only compiled.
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
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        steps: [style tidy, openmp, sanitize_all, cuda, hip_all]
    steps:
      - name: Install git
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates curl git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - name: Install CUDA
        if: matrix.steps == 'cuda'
        run: |
          curl -fsSL -o /tmp/keyring.deb https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64/cuda-keyring_1.1-1_all.deb
          dpkg -i /tmp/keyring.deb
          apt-get update
          apt-get install -y --no-install-recommends cuda-compiler-13-0 cuda-cudart-dev-13-0 cuda-driver-dev-13-0 libcufft-dev-13-0
          echo /usr/local/cuda-13.0/bin >> "$GITHUB_PATH"
      - run: .ci/run ${{ matrix.steps }}
