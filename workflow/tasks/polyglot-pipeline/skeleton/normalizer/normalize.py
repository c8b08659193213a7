"""Turn a CSV export into JSON records. See SPEC.md."""

import sys

if __name__ == "__main__":
    sys.exit("normalize.py: not implemented")
