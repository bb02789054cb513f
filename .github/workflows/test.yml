name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.line }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        line:
          - lint types no-tensorflow docs
          - commands
          - distributions
          # begin: from the release table (make generate)
          - "1.13"
          - "1.14"
          - "1.15"
          - "2.0"
          - "2.1"
          - "2.2"
          - "2.3"
          - "2.4"
          - "2.5"
          - "2.6"
          - "2.7"
          - "2.8"
          - "2.9"
          - "2.10"
          - "2.11"
          - "2.12"
          - "2.13"
          - "2.14"
          - "2.15"
          - "2.16"
          - "2.17"
          - "2.18"
          - "2.19"
          - "2.20"
          - "2.21"
          - "2.22"
          - "2.22-tf_keras"
          # end: from the release table
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: make test TF="${{ matrix.line }}"
        env:
          TFCOMPAT_TEST_ALL: "1"
