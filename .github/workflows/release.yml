name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-14, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup update stable --no-self-update
      - run: bash .ci/release wheel binary remote
      - if: matrix.os == 'ubuntu-22.04'
        run: bash .ci/release source
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        os: [macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist
      - run: rustup update stable --no-self-update
      - run: cargo test --locked
      - run: python -m pip install "$(echo dist/*.whl)[test]"
      # The other files of tests fork, send signals or change files that are open.
      - working-directory: bindings/python/tests
        run: python -m pytest test_{batches,corrections,docs,indexing,layouts,meaning,project,types}.py

  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
      - run: mkdir python && cp dist/*.whl dist/h5frames-[0-9]*.tar.gz python
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: python
