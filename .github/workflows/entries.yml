name: Entries

on:
  pull_request:
    paths: ["leaderboard/**"]

permissions:
  contents: read

jobs:
  rescore:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      HARNESS_DATA: ${{ github.workspace }}/truth
    steps:
      - name: Take the checker from the base branch
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: trusted
          persist-credentials: false
      - name: Take the entries from the pull request
        uses: actions/checkout@v4
        with:
          path: proposed
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: trusted/.python-version
      - name: Install harness
        run: |
          pip install --index-url https://download.pytorch.org/whl/cpu 'torch<2.17' torchvision
          pip install ./trusted
      # The truth is never cached: an earlier push to the same pull request could have written that cache.
      - name: Unpack the datasets that harness cannot download
        if: vars.TRUTH_URL != ''
        env:
          TRUTH_URL: ${{ vars.TRUTH_URL }}
        run: |
          mkdir -p truth
          curl --fail --silent --show-error --location "$TRUTH_URL" | tar --extract --gzip --directory truth
        shell: bash
      - name: Rescore the new and changed entries
        run: bash trusted/.github/check-entries.sh proposed
      - name: Build the site with them
        run: harness site --leaderboard proposed/leaderboard --out site
