#!/usr/bin/env bash
# Summarize merged records. See SPEC.md.
set -euo pipefail

if [ $# -ne 1 ]; then
    echo "usage: report.sh MERGED.jsonl" >&2
    exit 2
fi
if [ ! -r "$1" ] || [ -d "$1" ]; then
    echo "report.sh: cannot read $1" >&2
    exit 1
fi

jq --slurp --from-file "$(dirname "$0")/report.jq" < "$1"
