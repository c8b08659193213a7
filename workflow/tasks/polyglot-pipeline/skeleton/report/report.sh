#!/usr/bin/env bash
# Summarize merged records. See SPEC.md.
echo "report.sh: not implemented" >&2
exit 1
