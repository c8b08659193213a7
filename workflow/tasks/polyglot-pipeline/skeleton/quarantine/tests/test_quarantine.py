"""Starter tests. SPEC.md has many more rules."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOL = Path(__file__).resolve().parents[1] / "quarantine.py"
SALE = {
    "id": "A-1",
    "name": "Ada",
    "email": None,
    "amount": 10,
    "date": "2024-01-02",
    "tags": [],
}


def screen(record):
    """Return the contents of the clean file and of the quarantine file."""
    with tempfile.TemporaryDirectory() as folder:
        source, *outputs = (Path(folder, name) for name in ("in", "clean", "quar"))
        source.write_text(json.dumps(record) + "\n", encoding="utf-8")
        command = [sys.executable, TOOL, "--as-of", "2024-06-30", source, *outputs]
        subprocess.run(command, check=True)
        return [[json.loads(line) for line in path.read_bytes().splitlines()] for path in outputs]


class QuarantineTest(unittest.TestCase):
    def test_clean_record_is_unchanged(self):
        self.assertEqual(screen(SALE), [[SALE], []])

    def test_all_reasons_are_listed_in_order(self):
        record = {**SALE, "name": "Tester", "amount": 30000}
        reasons = ["amount_limit", "missing_contact", "test_data"]
        self.assertEqual(screen(record), [[], [{"record": record, "reasons": reasons}]])
