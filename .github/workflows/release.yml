# Tests on each system, and builds its wheel and its command. A tag also drafts a release that holds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  PYTHONUTF8: 1

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      CARGO_INCREMENTAL: 0
      CARGO_PROFILE_DEV_DEBUG: 0
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup update --no-self-update stable
      - if: runner.os == 'Linux'
        run: ./test.sh
      # The other Python tests need ELF files, or Linux's limits and signals.
      - if: runner.os != 'Linux'
        run: |
          cargo test --workspace --exclude vitric-python --all-features --locked
          cargo build --package vitric-cli --all-features --locked
          python -m pip install -r tests/requirements.txt
          python -m pytest --numprocesses auto tests/systems/test_command.py tests/test_standard.py tests/test_traps.py

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest that there are, since the command needs the glibc that it was built with.
          - { runner: ubuntu-22.04, name: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, name: linux-aarch64 }
          - { runner: windows-2025, name: windows-x86_64, suffix: .exe }
          - { runner: macos-15, name: macos-arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup update --no-self-update stable
      - name: Build the command
        run: |
          cargo build --release --locked --package vitric-cli
          mkdir dist
          cp LICENSE-* README.md "target/release/vitric${{ matrix.suffix }}" dist
          (cd dist && tar --create --gzip --file "../vitric-${{ matrix.name }}.tar.gz" -- *)
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          args: --release --out wheels --target-dir target/wheel
          manylinux: "2_28"
      - name: Try both
        env:
          VITRIC: dist/vitric${{ matrix.suffix }}
        run: |
          python -m pip install -r tests/requirements.txt wheels/*.whl
          python -m pytest tests/systems
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: |
            vitric-*.tar.gz
            wheels/*.whl
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes vitric-*.tar.gz wheels/*.whl
