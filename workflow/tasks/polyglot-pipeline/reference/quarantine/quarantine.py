"""Set aside records that break a business rule. See SPEC.md."""

import json
import sys
from collections.abc import Iterable
from datetime import date
from typing import TypedDict

AMOUNT_LIMIT = 25_000
CONTACT_THRESHOLD = 1_000
YEARS_KEPT = 5


class Record(TypedDict):
    """The keys that the rules read."""

    name: str
    email: str | None
    amount: float
    date: str


def cutoff(as_of: date) -> date:
    """Return the oldest day that is not stale."""
    day = 28 if (as_of.month, as_of.day) == (2, 29) else as_of.day
    return date(as_of.year - YEARS_KEPT, as_of.month, day)


def violations(record: Record, as_of: date) -> list[str]:
    """Return the sorted codes of the rules that the record breaks."""
    amount, when = record["amount"], date.fromisoformat(record["date"])
    rules = {
        "amount_limit": abs(amount) > AMOUNT_LIMIT,
        "zero_amount": amount == 0,
        "missing_contact": amount > CONTACT_THRESHOLD and record["email"] is None,
        "test_data": "test" in record["name"].lower(),
        "future_date": when > as_of,
        "stale_date": when < cutoff(as_of),
    }
    return sorted(code for code, broken in rules.items() if broken)


def write(path: str, values: Iterable[object]) -> None:
    with open(path, "w", encoding="utf-8") as target:
        target.writelines(json.dumps(value) + "\n" for value in values)


def main(args: list[str]) -> None:
    if len(args) != 5 or args[0] != "--as-of":
        sys.exit("usage: quarantine.py --as-of DATE IN.jsonl CLEAN.jsonl QUAR.jsonl")
    try:
        as_of = date.fromisoformat(args[1])
    except ValueError as error:
        sys.exit(f"bad --as-of: {error}")
    try:
        with open(args[2], encoding="utf-8") as source:
            records = [json.loads(line) for line in source if line.strip()]
    except OSError as error:
        sys.exit(f"cannot read the input: {error}")
    clean, held = [], []
    for record in records:
        if reasons := violations(record, as_of):
            held.append({"record": record, "reasons": reasons})
        else:
            clean.append(record)
    write(args[3], clean)
    write(args[4], held)


if __name__ == "__main__":
    main(sys.argv[1:])
