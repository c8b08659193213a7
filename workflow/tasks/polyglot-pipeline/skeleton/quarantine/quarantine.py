"""Set aside records that break a business rule. See SPEC.md."""

import sys

if __name__ == "__main__":
    sys.exit("quarantine.py: not implemented")
