name: CI
on: [push, pull_request]
permissions: {contents: read}

jobs:
  ci:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install what checking out needs
        run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates curl bzip2
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with: {micromamba-binary-path: /usr/local/bin/micromamba}
      - name: Install nvcc
        run: |
          curl -fsSLO https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64/cuda-keyring_1.1-1_all.deb
          dpkg -i cuda-keyring_1.1-1_all.deb
          apt-get update && apt-get install -y --no-install-recommends cuda-nvcc-13-0 cuda-cudart-dev-13-0
      - run: .ci/run
