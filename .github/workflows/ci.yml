name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install ${{ env.RUSTUP_TOOLCHAIN }} --profile minimal --component clippy,rustfmt
      - if: runner.os == 'Linux'
        run: |
          # Ubuntu forbids the user namespaces that bubblewrap needs.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          .ci/run
      - if: runner.os != 'Linux'
        run: |
          cargo test --locked
          cargo test --locked --test cli -- --ignored ::name_case::
        shell: bash

  build:
    if: github.ref_type == 'tag'
    needs: test
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: |
          # Linked by zig against an old glibc, the Linux binaries run on older systems than the runner's.
          portable=()
          [ "$RUNNER_OS" != Linux ] || portable=(--zig --compatibility manylinux_2_28)
          python -m pip install "maturin[zig]==1.16.0"
          maturin build --profile dist --locked --out dist ${portable[@]+"${portable[@]}"}
          python -m zipfile -e dist/*.whl wheel
          program=daveloop
          [ "$RUNNER_OS" != Windows ] || program=daveloop.exe
          chmod +x wheel/*.data/scripts/"$program"
          tar -czf "dist/daveloop-$(rustc --print host-tuple).tar.gz" LICENSE -C wheel/*.data/scripts "$program"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
