"""Turn a CSV export into JSON records. See SPEC.md."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterator
from datetime import date

ID = re.compile(r"[A-Za-z0-9_-]{1,32}")
TAG = re.compile(r"[a-z0-9_]+")
NUMBER = re.compile(r"([0-9]+|[0-9]{1,3}(,[0-9]{3})+)(\.[0-9]{1,2})?")
DATE_FORMATS = (
    re.compile(r"(?P<year>[0-9]{4})-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})"),
    re.compile(r"(?P<month>[0-9]{2})/(?P<day>[0-9]{2})/(?P<year>[0-9]{4})"),
    re.compile(r"(?P<day>[0-9]{2})\.(?P<month>[0-9]{2})\.(?P<year>[0-9]{4})"),
)
FIRST_DAY = date(1990, 1, 1)
LAST_DAY = date(2035, 12, 31)
MAX_AMOUNT = 1_000_000
MAX_TAGS = 10


def parse_id(text: str) -> str:
    if not ID.fullmatch(text):
        raise ValueError("malformed id")
    return text


def parse_name(text: str) -> str:
    return " ".join(text.split())


def parse_email(text: str) -> str | None:
    if not text:
        return None
    local, domain = text.lower().split("@")  # a ValueError unless there is exactly one
    local = local.partition("+")[0]
    labels = domain.split(".")
    if not local or len(labels) < 2 or not all(labels):
        raise ValueError("malformed email")
    return f"{local}@{domain}"


def parse_amount(text: str) -> float:
    sign = 1
    if text.startswith("(") and text.endswith(")"):
        sign, text = -1, text[1:-1]
    elif text.startswith("-"):
        sign, text = -1, text[1:]
    text = text.removeprefix("$")
    if not NUMBER.fullmatch(text):
        raise ValueError("malformed amount")
    magnitude = float(text.replace(",", ""))
    if magnitude > MAX_AMOUNT:
        raise ValueError("amount out of range")
    return sign * magnitude


def parse_date(text: str) -> str:
    for pattern in DATE_FORMATS:
        if match := pattern.fullmatch(text):
            year, month, day = map(int, match.group("year", "month", "day"))
            when = date(year, month, day)
            if FIRST_DAY <= when <= LAST_DAY:
                return when.isoformat()
    raise ValueError("malformed date, or out of range")


def parse_tags(text: str) -> list[str]:
    pieces = [piece.strip().lower() for piece in re.split(r"[;|]", text)]
    tags = sorted({piece for piece in pieces if TAG.fullmatch(piece)})
    if len(tags) > MAX_TAGS:
        raise ValueError("too many tags")
    return tags


PARSERS: dict[str, Callable[[str], object]] = {
    "id": parse_id,
    "name": parse_name,
    "email": parse_email,
    "amount": parse_amount,
    "date": parse_date,
    "tags": parse_tags,
}


def find_columns(header: list[str]) -> dict[str, int]:
    """Map each name to its rightmost column, or exit if a required one is absent."""
    columns = {name.strip().lower(): index for index, name in enumerate(header)}
    if missing := PARSERS.keys() - columns.keys():
        sys.exit(f"missing columns: {', '.join(sorted(missing))}")
    return columns


def records(rows: Iterator[list[str]]) -> Iterator[dict[str, object]]:
    """Yield a record for each valid row. A blank row is invalid too, as it has no id."""
    columns = find_columns(next(rows, []))
    for row in rows:
        try:
            yield {key: parse(row[columns[key]].strip()) for key, parse in PARSERS.items()}
        except (ValueError, IndexError):
            continue


def main(args: list[str]) -> None:
    if len(args) != 2:
        sys.exit("usage: normalize.py IN.csv OUT.jsonl")
    try:
        with open(args[0], encoding="utf-8-sig", newline="") as source:
            lines = [json.dumps(record) + "\n" for record in records(csv.reader(source))]
    except OSError as error:
        sys.exit(f"cannot read the input: {error}")
    with open(args[1], "w", encoding="utf-8") as target:
        target.writelines(lines)


if __name__ == "__main__":
    main(sys.argv[1:])
