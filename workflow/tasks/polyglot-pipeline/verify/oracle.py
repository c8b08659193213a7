"""The right answers, written from the SPECs alone. It shares no code with the reference solution.

It works on the values that the generators drew, so it parses neither CSV nor JSON.
"""

import calendar
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal

from verify.case import Record

COLUMNS = ("id", "name", "email", "amount", "date", "tags")
_BLANK = " \t"
_DATE_FORMS = (
    re.compile(r"(?P<y>[0-9]{4})-(?P<m>[0-9]{2})-(?P<d>[0-9]{2})"),
    re.compile(r"(?P<m>[0-9]{2})/(?P<d>[0-9]{2})/(?P<y>[0-9]{4})"),
    re.compile(r"(?P<d>[0-9]{2})\.(?P<m>[0-9]{2})\.(?P<y>[0-9]{4})"),
)
_AMOUNT = re.compile(r"(-?)\$?((?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]{1,2})?)")
_EMAIL = re.compile(r"([^@+]+)(?:\+[^@]*)?(@[^@.]+(?:\.[^@.]+)+)")
_ID = re.compile(r"[A-Za-z0-9_-]{1,32}")
_TAG = re.compile(r"[a-z0-9_]+")


def normalize(rows: Iterable[Mapping[str, str]]) -> list[Record]:
    """The records of the valid rows."""
    return list(filter(None, map(_record, rows)))


def _record(row: Mapping[str, str]) -> Record | None:
    identity, name, email, amount, date, tags = (row[column].strip(_BLANK) for column in COLUMNS)
    address = _EMAIL.fullmatch(email.lower())
    pieces = {piece.strip(_BLANK).lower() for piece in tags.replace("|", ";").split(";")}
    kept = sorted(filter(_TAG.fullmatch, pieces))
    value, day = _amount(amount), _date(date)
    if not _ID.fullmatch(identity) or (email and not address) or len(kept) > 10:
        return None
    if value is None or day is None:
        return None
    return {
        "id": identity,
        "name": re.sub(r"[ \t]+", " ", name),
        "email": address[1] + address[2] if address else None,
        "amount": value,
        "date": day,
        "tags": kept,
    }


def _amount(text: str) -> float | None:
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]  # with a minus inside too, there are now two: no match
    found = _AMOUNT.fullmatch(text)
    if not found:
        return None
    value = float(found[1] + found[2].replace(",", ""))
    return value if abs(value) <= 1_000_000 else None


def _date(text: str) -> str | None:
    found = next(filter(None, (form.fullmatch(text) for form in _DATE_FORMS)), None)
    if not found:
        return None
    year, month, day = int(found["y"]), int(found["m"]), int(found["d"])
    if 1990 <= year <= 2035 and 1 <= month <= 12 and 1 <= day <= month_length(year, month):
        return f"{year}-{month:02}-{day:02}"
    return None


def month_length(year: int, month: int) -> int:
    """The number of days in a month."""
    return calendar.monthrange(year, month)[1]


def cutoff(as_of: str) -> str:
    """The oldest date that is not stale."""
    return f"{int(as_of[:4]) - 5:04}{as_of[4:].replace('-02-29', '-02-28')}"


def screen(records: Iterable[Record], as_of: str) -> tuple[list[Record], list[Record]]:
    """The lines of CLEAN and of QUAR."""
    clean, held = [], []
    for record in records:
        amount = record["amount"]
        broken = {
            "amount_limit": abs(amount) > 25_000,
            "zero_amount": amount == 0,
            "missing_contact": amount > 1000 and record["email"] is None,
            "test_data": "test" in record["name"].lower(),
            "future_date": record["date"] > as_of,
            "stale_date": record["date"] < cutoff(as_of),
        }
        if reasons := sorted(code for code in broken if broken[code]):
            held.append({"record": record, "reasons": reasons})
        else:
            clean.append(record)
    return clean, held


def merge(objects: Iterable[Record], since: str = "") -> list[Record]:
    """One record for each id. Python's order of strings is that of their UTF-8 bytes."""
    groups = defaultdict(list)
    for record in objects:
        if _on_schema(record) and record["date"] >= since:
            groups[record["id"]].append(record)
    return [_winner(groups[identity]) for identity in sorted(groups)]


def _on_schema(record: Record) -> bool:
    kinds = {key: type(record.get(key)) for key in COLUMNS}
    return (
        all(kinds[key] is str for key in ("id", "name", "date"))
        and kinds["email"] in (str, type(None))
        and kinds["amount"] in (int, float)
        and kinds["tags"] is list
        and all(type(tag) is str for tag in record["tags"])
        and record["id"] != ""
        and _DATE_FORMS[0].fullmatch(record["date"]) is not None
    )


def _winner(group: list[Record]) -> Record:
    # The sort is stable, so among equals the latest position comes last.
    ranked = sorted(group, key=lambda record: (record["date"], record["email"] is not None))
    emails = [None, *(record["email"] for record in ranked if record["email"] is not None)]
    tags = sorted({tag for record in group for tag in record["tags"]})
    return ranked[-1] | {"email": emails[-1], "tags": tags}


def summarize(records: list[Record]) -> Record:
    """The report."""
    count = len(records)
    amounts = sorted(record["amount"] for record in records)
    months = defaultdict(list)
    for record in records:
        months[record["date"][:7]].append(record["amount"])
    emails = [record["email"] for record in records if record["email"] is not None]
    ranked = sorted(records, key=lambda record: (-record["amount"], record["id"]))
    return {
        "count": count,
        "total_amount": _total(amounts),
        "median_amount": (amounts[(count - 1) // 2] + amounts[count // 2]) / 2 if count else None,
        "p90_amount": amounts[(9 * count + 9) // 10 - 1] if count else None,
        "by_tag": dict(Counter(tag for record in records for tag in record["tags"])),
        "by_month": {key: {"count": len(v), "total": _total(v)} for key, v in months.items()},
        "email_domains": dict(Counter(email.partition("@")[2] for email in emails)),
        "top_spenders": [{"id": each["id"], "amount": each["amount"]} for each in ranked[:5]],
    }


def _total(amounts: Iterable[float]) -> float:
    exact = sum((Decimal(str(value)) * n for value, n in Counter(amounts).items()), Decimal())
    if abs(exact * 100) % 1 == Decimal("0.5"):
        raise ValueError(f"a case sums to {exact}, whose rounding the SPEC leaves open")
    return float(round(exact, 2))
