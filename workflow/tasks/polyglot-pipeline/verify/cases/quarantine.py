"""The cases of the quarantine stage."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from verify import oracle, spell
from verify.case import HERE, MARK, Battery, Case, Exit, Record, jsonl
from verify.draw import AWKWARD, CONTROLS, FOREIGN, NOT_LINE_ENDS, Draw, shift

IN, CLEAN, QUAR = "in.jsonl", "clean.jsonl", "quar.jsonl"
PATHS = [HERE + IN, HERE + CLEAN, HERE + QUAR]


def _case(rule: str, as_of: str, records: list[Record], text: str | None = None) -> Case:
    clean, held = oracle.screen(records, as_of)
    files = {IN: jsonl(records) if text is None else text}
    return Case(rule, ["--as-of", as_of, *PATHS], files, {CLEAN: clean, QUAR: held})


def battery(draw: Draw) -> Battery:
    """Every rule of the SPEC."""
    as_of = draw.day("2001-01-01", "2034-12-31")
    recent = shift(as_of, -draw.randint(30, 1500))
    groups = dict(_rules(draw, as_of, recent))
    parts = [_case(rule, as_of, records) for rule, records in groups.items()]
    odd = [
        draw.record(date=recent, name=name, amount=amount, email=None)
        for name, amount in (("a/Test", 25_000), ("é😀", 0), ("\n", 1000.5), ("x", -25_000.01))
        for _ in range(spell.STYLES)
    ]
    parts.append(_case("input: any JSON spelling", as_of, odd, spell.respelled(draw, odd)))
    everything = [*itertools.chain(*groups.values()), *odd]
    text = "".join(part.files[IN] for part in parts)
    mixed = [draw.record(date=recent, amount=amount) for amount in (5, 30_000, 7, 40_000, 9)]
    return Battery(
        plain=_case("plain records", as_of, mixed[:2]),
        parts=parts,
        joined=_case("all the record rules in one file", as_of, everything, text),
        singles=[*_calendar(draw), *_files(draw, as_of, mixed), *_errors(draw, as_of, mixed)],
    )


def _around(draw: Draw, edge: int) -> list[float]:
    steps = (0, 0.01, 0.001, 1, draw.money(0.02, 0.99), draw.money(2, 900))
    near = [round(edge + side * step, 3) for step in steps for side in (1, -1)]
    return [sign * amount for amount in (*near, float(edge)) for sign in (1, -1)]


def _near(draw: Draw, day: str) -> list[Record]:
    steps = (1, 2, 3, 31, 366, draw.randint(4, 1500))
    return [draw.record(date=shift(day, n)) for n in (0, *steps, *(-step for step in steps))]


def _rules(draw: Draw, as_of: str, recent: str) -> Iterator[tuple[str, list[Record]]]:
    record = partial(draw.record, date=recent)
    yield "amount_limit", [record(amount=a) for a in (*_around(draw, 25_000), 10**7, -(10**7))]
    yield "zero_amount", [record(amount=a) for a in (*_around(draw, 0), 1e-5, -1e-5)]
    contacts = itertools.product(_around(draw, 1000), (None, draw.email()))
    yield "missing_contact", [record(amount=amount, email=email) for amount, email in contacts]
    cased = ["".join(letters) for letters in itertools.product("tT", "eE", "sS", "tT")]
    names = [*cased, "Contested", "A Test B", "Attest", "testa", "x\ntest", "é_test9", "tetest"]
    names += ["Tes T", "tes", "est", "t.e.s.t", "tset", "te-st", "text", "tést", ""]
    elsewhere = record(id="test", email="test@test.example", tags=["test"], note="test")
    yield "test_data", [*(record(name=name) for name in names), elsewhere]
    yield "future_date", [*_near(draw, as_of), record(date="2099-01-01")]
    yield "stale_date", [*_near(draw, oracle.cutoff(as_of)), record(date="1970-01-01")]
    combined = itertools.product(
        (5, 0, 2000, 30_000, -30_000),
        (None, draw.email()),
        ("Ada", "Test"),
        (recent, shift(as_of, 40), shift(as_of, -2000)),
    )
    every = [record(amount=a, email=e, name=n, date=d) for a, e, n, d in combined]
    yield "reasons: all of them, sorted", draw.shuffled(every)
    both = (draw.money(1, 999), 0)  # one is clean, one is held
    extras = [record(amount=a, record=1, reasons=["x"]) | draw.extras() for a in both]
    yield "unchanged: extra keys", extras
    texts = (*FOREIGN, *AWKWARD, CONTROLS, NOT_LINE_ENDS, " Two  Spaces\t", "", "null")
    loud = {"id": "Zz-9_", "email": "Ada+X@Example.COM", "tags": ["A b", "é"]}
    yield "unchanged: text", [record(name=t, amount=a, **loud) for t in texts for a in both]
    exact = (12.345678, -0.123456, 123_456.789012, 123_456_789_012)
    yield "unchanged: numbers", [record(amount=amount) for amount in exact]
    pair = [record(amount=amount) for amount in both]
    others = [record(id=each["id"], amount=a) for each in pair for a in both]
    yield "order and repeats are kept", [*pair, *pair, *draw.shuffled(others), pair[0], pair[0]]


def _calendar(draw: Draw) -> Iterator[Case]:
    leap = draw.randrange(2004, 2033, 4)
    long_month = draw.choice((3, 5, 7, 8, 10))
    days = {
        "cutoff: February 29 maps to 28": [f"{leap}-02-29", "2000-02-29"],
        "cutoff: around a leap day": [f"{leap + 1}-02-28", f"{leap + 1}-03-01", f"{leap}-02-28"],
        "cutoff: the same day of the month": [f"{leap}-{long_month:02}-29", f"{leap + 2}-04-30"],
        "cutoff: the rest of February": [
            f"{leap}-02-{draw.randint(1, 26):02}",
            f"{leap + 1}-02-27",
        ],
        "cutoff: the ends of a year": [f"{leap}-12-31", f"{leap + 3}-01-01"],
    }
    for rule, dates in days.items():
        for as_of in dates:
            yield _case(rule, as_of, [*_near(draw, oracle.cutoff(as_of)), *_near(draw, as_of)])


def _files(draw: Draw, as_of: str, mixed: list[Record]) -> Iterator[Case]:
    for rule, text in spell.layouts_of(draw, mixed).items():
        yield _case(rule, as_of, mixed, text)
    for records in (mixed[:1], mixed[1:2], []):
        yield _case("output: both are always written", as_of, records)
    for records in (mixed, []):
        yield replace(_case("output: replaces earlier files", as_of, records), stale=True)
    block = [each | {"id": MARK + each["id"]} for each in mixed * 10]
    prefixes = draw.prefixes(60)
    case = _case("input: thousands of lines", as_of, block)
    yield replace(case, prefixes=prefixes, expected_prefixes=prefixes)


def _errors(draw: Draw, as_of: str, mixed: list[Record]) -> Iterator[Case]:
    year = draw.randrange(2001, 2035, 2)
    impossible = (f"{year}-02-29", f"{year}-{draw.choice((4, 6, 9, 11)):02}-31", f"{year}-13-01")
    calls = {
        "error: no --as-of": [PATHS, [as_of, *PATHS], ["--date", as_of, *PATHS]],
        "error: no date": [["--as-of"], ["--as-of", *PATHS]],
        "error: not a date": [["--as-of", text, *PATHS] for text in (draw.word(), f"{as_of}x")],
        "error: no such day": [["--as-of", text, *PATHS] for text in impossible],
        "error: not three files": [
            ["--as-of", as_of, *paths] for paths in (PATHS[:2], [*PATHS, HERE + "extra"])
        ],
        "error: unreadable input": [["--as-of", as_of, HERE + "absent.jsonl", *PATHS[1:]]],
    }
    for rule, variants in calls.items():
        for args in variants:
            # The date must be checked even if there is no record to check against it.
            text = "" if impossible[1] in args else jsonl(mixed)
            yield Case(rule, args, {IN: text}, exit=Exit.FAILURE, absent=[CLEAN, QUAR, "extra"])


def large(draw: Draw) -> None:
    """This stage has no budget."""
