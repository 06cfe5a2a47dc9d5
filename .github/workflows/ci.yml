name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/poolwright
            ~/.cargo/registry
            target
            xtask/target
          key: ${{ runner.os }}-${{ hashFiles('Cargo.lock', 'xtask/Cargo.lock', 'xtask/src/tools.rs') }}
      - run: .ci/run
