"""Starter tests. SPEC.md has many more rules."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOL = Path(__file__).resolve().parents[1] / "normalize.py"
HEADER = "id,name,email,amount,date,tags\n"


def normalize(text):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.csv"), Path(folder, "out.jsonl")
        source.write_text(text, encoding="utf-8")
        subprocess.run([sys.executable, TOOL, source, target], check=True)
        return [json.loads(line) for line in target.read_bytes().splitlines()]


class NormalizeTest(unittest.TestCase):
    def test_every_field_is_normalized(self):
        row = 'A-1,Ada   Byron,Ada+shop@Example.com,"$1,250.50",03/09/2024,Web; VIP\n'
        expected = {
            "id": "A-1",
            "name": "Ada Byron",
            "email": "ada@example.com",
            "amount": 1250.5,
            "date": "2024-03-09",
            "tags": ["vip", "web"],
        }
        self.assertEqual(normalize(HEADER + row), [expected])

    def test_invalid_row_is_dropped(self):
        rows = "A-2,,,5,2024-02-30,\nA-3,,,(20.00),11.04.2024,\n"
        self.assertEqual([record["amount"] for record in normalize(HEADER + rows)], [-20])

    def test_header_alone_gives_an_empty_file(self):
        self.assertEqual(normalize(HEADER), [])
