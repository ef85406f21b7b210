name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Build
        uses: PyO3/maturin-action@v1
        with:
          manylinux: "2014"
          args: --release --locked --strip --out dist
      - name: Install and use
        run: |
          wheels=(dist/*.whl)
          python -m pip install "${wheels[0]}[cluster,dev]"
          rgfast run rios-deng --replications 2 --out results
          rgfast simulate --out log
          rgfast score log/responses.csv --times log/times.csv --out scored
      - name: Test
        run: python -m pytest
        env:
          # The tests read and write their own files in the default encoding.
          PYTHONUTF8: "1"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  source:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
