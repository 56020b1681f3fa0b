#!/usr/bin/env bash
# Makes docs/leaderboard.png from the published numbers alone. Needs harness's environment and chromium.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

mkdir "$work/entries"
harness site --leaderboard "$work/entries" --out "$work/site"
python - "$work" "$(dirname "$0")/leaderboard.png" <<'PYTHON'
import shutil, sys
from playwright.sync_api import sync_playwright

work, target = sys.argv[1:]
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport={"width": 1280, "height": 822})
    page.goto(f"file://{work}/site/boards/usis10k-class-agnostic-published.html")
    page.screenshot(path=target)
PYTHON
