name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v2
      - name: Put the runner's Chrome on the path as chromium
        run: sudo ln -sf "$(command -v google-chrome)" /usr/local/bin/chromium
      - name: Install LaTeX, which the tests of exports need
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends texlive-latex-recommended poppler-utils
      - name: Install torch for the CPU
        run: |
          python -m venv .venv
          .venv/bin/pip install --index-url https://download.pytorch.org/whl/cpu 'torch<2.17' torchvision
      - run: .ci/run
