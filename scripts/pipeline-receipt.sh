#!/bin/sh
# Print a marker receipt: pipeline-receipt.sh BREEDS FITNESS STATUS [OCEL_PATH]
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup"
exec "$root/.venv/bin/python" -m assay receipt emit "$@"
