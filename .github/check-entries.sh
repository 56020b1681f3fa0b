#!/usr/bin/env bash
# Rescores the entries that the last commit of a checkout adds or changes. One whose truth cannot be had fails.
set -euo pipefail
checkout=$1

entries=()
while IFS= read -r -d '' name; do
    if [[ -d $checkout/$name ]]; then entries+=("$checkout/$name"); fi
done < <(git -C "$checkout" diff --name-only -z HEAD^ HEAD -- leaderboard | cut -z -d/ -f1,2 | sort -z -u)
if ((${#entries[@]} == 0)); then
    echo "No entry was added or changed."
    exit
fi

for dataset in suim dut usis10k uiis sis10k; do
    if grep -qs "\"name\": *\"$dataset\"" "${entries[@]/%//entry.json}"; then
        harness data get "$dataset" || echo "$dataset could not be fetched." >&2
    fi
done
harness check --require-truth -- "${entries[@]}"
