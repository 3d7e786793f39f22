# Builds the program and the Python wheel for Linux and macOS, and tries each on the system that it is for.
# A tag such as v0.2.0 also attaches them to a draft release.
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
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    env:
      ARCHIVE: inforeg-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # The wheel uses Python's stable ABI, so the one for the oldest supported version serves all later ones.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --manifest-path python/Cargo.toml --out wheel

      # maturin builds in a manylinux container, so the program needs glibc 2.28 and not the runner's newer one.
      - name: Build the program
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --manifest-path Cargo.toml --bindings bin --out program

      - name: Pack the program
        run: |
          mkdir "$ARCHIVE" dist
          unzip -j program/*.whl '*.data/scripts/inforeg' -d "$ARCHIVE"
          cp -R README.md CHANGELOG.md LICENSE docs configs "$ARCHIVE"
          tar -czf "dist/$ARCHIVE.tar.gz" "$ARCHIVE"
          cp wheel/*.whl dist

      - name: Compare the tag with the version
        if: github.ref_type == 'tag'
        run: test "$("$ARCHIVE/inforeg" --version | cut -d ' ' -f 2)" = "${GITHUB_REF_NAME#v}"

      - name: Try the program
        run: |
          "$ARCHIVE/inforeg" generate crawl --points 2000 -o sample
          "$ARCHIVE/inforeg" run sample/crawl.warc --labels sample/labels.tsv -o sample/results.tsv
          "$ARCHIVE/inforeg" evaluate sample/results.tsv --truth sample/truth.tsv

      - name: Test the wheel
        run: |
          python -m pip install dist/*.whl pytest scipy scikit-learn pandas polars pyarrow duckdb
          pytest --quiet python/tests

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true

      - name: Draft the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum inforeg-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "CHANGELOG.md lists the changes." ./*
