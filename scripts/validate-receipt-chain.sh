#!/bin/sh
# Print the verdict on a receipt: validate-receipt-chain.sh FILE
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup"
exec "$root/.venv/bin/python" -m assay receipt validate "$@"
