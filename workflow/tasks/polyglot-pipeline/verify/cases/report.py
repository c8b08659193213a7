"""The report's cases. A rule about some keys is judged on those keys alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from verify import oracle, spell
from verify.case import HERE, MARK, STDOUT, Battery, Case, Exit, Record, jsonl
from verify.draw import AWKWARD, CONTROLS, FOREIGN, IN_BYTE_ORDER, NOT_LINE_ENDS, Draw

IN = "merged.jsonl"


def _case(rule: str, records: list[Record], *keys: str, text: str | None = None) -> Case:
    report = oracle.summarize(records)
    expected = {key: report[key] for key in keys or report}
    files = {IN: jsonl(records) if text is None else text}
    return Case(
        rule, [HERE + IN], files, {STDOUT: [expected]}, one_document=True, only_keys=bool(keys)
    )


def _sales(draw: Draw, amounts: Iterable[float]) -> list[Record]:
    return draw.shuffled(draw.record(amount=amount) for amount in amounts)


def _spread(draw: Draw, count: int) -> list[float]:
    """Distinct amounts of both signs and many lengths, whose sums are never halfway cases."""
    # Each has an even last digit in the third decimal, and a halfway sum would have a 5.
    steps = draw.sample(range(-500, 5000), count)
    return [(step * abs(step) * 10 + draw.choice((2, 4, 6, 8))) / 1000 for step in steps]


def _market(draw: Draw, count: int, prefix: str = "") -> list[Record]:
    sales = _sales(draw, _spread(draw, count))
    return [
        sale | {"id": prefix + sale["id"]} | ({"email": None} if i % 4 == 3 else {})
        for i, sale in enumerate(sales)
    ]


def battery(draw: Draw) -> Battery:
    """Every rule of the SPEC but the budget."""
    plain = [draw.record(amount=amount, tags=["web"]) for amount in draw.sample(range(1, 99), 3)]
    rules = (_ranks, _totals, _counts, _top, _files)
    return Battery(_case("plain records", plain), [case for rule in rules for case in rule(draw)])


def _ranks(draw: Draw) -> Iterator[Case]:
    both = ("median_amount", "p90_amount")
    tens = 10 * draw.randint(1, 4)
    counts = {
        "median and p90: an odd count": (9, 11, tens + 3),
        "median and p90: an even count": (2, tens + 6),
        "median and p90: 0.9 n is whole": (tens,),
    }
    for rule, sizes in counts.items():
        for size in sizes:
            yield _case(rule, _sales(draw, _spread(draw, size)), *both)
    low, mid, high = sorted(_spread(draw, 3))
    repeats = _sales(draw, [low] * 8 + [mid] * 2 + [high])
    yield _case("median and p90: repeats count", repeats, *both, "count", "total_amount")
    # The mean of the middle two has a fifth decimal, and a sum that ends in 1 or 9 is not halfway.
    losses = [-900, -round(draw.money(2, 90) + 0.0001, 4), -1, 0]
    yield _case("median and p90: signs, no rounding", _sales(draw, losses), *both)


def _totals(draw: Draw) -> Iterator[Case]:
    for sign, name in ((1, "gains"), (-1, "losses")):
        # Rounded one by one, or month by month, these would sum to something else.
        for part in (0.0013, 0.0036):
            cents = [draw.randint(1, 9999) * 10 for _ in range(4)]
            cents[0] += 3 + 3 * 10**9 * (part > 0.002)
            cents[1] = -(cents[1] // 100) * 10 - 10
            cents[2] += 2000
            amounts = [round(sign * (each / 100 + part), 4) for each in cents]
            sales = [draw.record(amount=a, date=f"202{i}-05-06") for i, a in enumerate(amounts)]
            yield _case(f"total_amount: {name} are rounded once", sales, "total_amount")
    sales = []
    parts = [(sign, part) for sign in (1, -1) for part in (0.0011, 0.0017, 0.0031, 0.0047)]
    for month, (sign, part) in enumerate(parts, 1):
        cents = [draw.randint(1, 9999) * 10 + 1 for _ in range(3)]
        amounts = [round(sign * (each / 100 + part), 4) for each in cents]
        sales += [draw.record(amount=amount, date=f"2023-{month:02}-15") for amount in amounts]
    yield _case("by_month: totals are rounded once", draw.shuffled(sales), "by_month")


def _counts(draw: Draw) -> Iterator[Case]:
    year, amount = draw.randint(1991, 2030), draw.money(1, 99)
    days = [f"{y}-{day}" for y in (year, year + 1) for day in ("01-01", "01-31", "10-01", "12-31")]
    dated = [draw.record(date=day) for day in days]
    dated += [draw.record(date=f"{year}-02-28", amount=each) for each in (amount, -amount, 0)]
    yield _case("by_month: grouped by year and month", draw.shuffled(dated), "by_month")
    names = (*IN_BYTE_ORDER, *AWKWARD, "null", "true", "a.b", "count", "")
    tagged = [draw.record(tags=sorted(draw.sample(names, n))) for n in (0, 1, 2, 9, len(names))]
    tagged += [draw.record(tags=tagged[2]["tags"], amount=each) for each in (0, -1)]
    yield _case("by_tag", draw.shuffled(tagged), "by_tag")
    host = f"{draw.word()}.example"
    emails = [
        f"a@{host}",
        f"a@{host}",
        f"b.c+d@{host}",
        f"a@sub.{host}",
        "é@日本.example",
        "a@x-1.y",
    ]
    mailed = [draw.record(email=email) for email in draw.shuffled([*emails, None, None])]
    yield _case("email_domains", mailed, "email_domains", "count")
    bare = [draw.record(email=None, tags=[], amount=each) for each in (0, -amount, -2, -100)]
    yield _case("records with no tags, emails or gains", bare)


def _top(draw: Draw) -> Iterator[Case]:
    amounts = [-90_000, 9, 80, 700, draw.money(1000, 5000), 5000.002, 5000.004]
    yield _case("top_spenders: the five largest", _sales(draw, amounts), "top_spenders")
    amount = draw.money(10, 999)
    for ids in (("10", "9", "Z", "_", "a", "b"), ("a", "aa", "é", "ｚ", "😀", "😁")):
        # Neither the order of the lines nor its reverse is that of the ids.
        tied = [draw.record(id=ids[i], amount=amount) for i in (3, 5, 0, 4, 1, 2)]
        yield _case("top_spenders: ties go by id", tied, "top_spenders")


def _files(draw: Draw) -> Iterator[Case]:
    yield _case("one record", _market(draw, 1))
    yield _case("many records", _market(draw, draw.randint(210, 400)))
    records = _market(draw, 5)
    for rule, text in spell.layouts_of(draw, records).items():
        yield _case(rule, records, text=text)
    names = (*FOREIGN[:2], *AWKWARD[:2], CONTROLS, NOT_LINE_ENDS)
    odd = [
        sale | {"name": name, "id": f'{sale["id"]}"\\é', "tags": ["a/é"]} | draw.extras()
        for sale, name in zip(_market(draw, 6), names, strict=True)
    ]
    text = spell.respelled(draw, odd) + jsonl([last := draw.record(name=NOT_LINE_ENDS)])
    yield _case("input: any JSON spelling, extra keys", [*odd, last], text=text)
    case, name = _case("input: any file name", records), "it's a $file [1].txt"
    yield replace(case, args=[HERE + name], files={name: case.files[IN]})
    for text in ("", "\n \t\n"):
        yield _case("no records", [], text=text)
    yield Case("error: no argument", [], exit=Exit.FAILURE)
    yield Case("error: an unreadable file", [HERE + IN], exit=Exit.FAILURE)


def large(draw: Draw) -> Case:
    """60,000 lines: 48 copies of a block, each with its own ids."""
    block = _market(draw, 1250, MARK)
    prefixes = draw.prefixes(48)
    records = [r | {"id": r["id"].replace(MARK, prefix)} for prefix in prefixes for r in block]
    case = _case("budget: 60,000 lines in 30 s", records, text=jsonl(block))
    return replace(case, budget_s=30, prefixes=prefixes)
