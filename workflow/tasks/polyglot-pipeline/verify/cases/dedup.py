"""The cases in which dedup merges records."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from verify import oracle, spell
from verify.case import HERE, MARK, STDOUT, Battery, Case, Record, jsonl
from verify.cases import dedup_errors
from verify.draw import AWKWARD, CONTROLS, FOREIGN, IN_BYTE_ORDER, NOT_LINE_ENDS, Draw, shift

IN = "in.jsonl"
Rules = Iterator[tuple[str, list[Record]]]


def _case(rule: str, records: list[Record], text: str | None = None, since: str = "") -> Case:
    files = {IN: jsonl(records) if text is None else text}
    args = ["--since", since, HERE + IN] if since else [HERE + IN]
    return Case(rule, args, files, {STDOUT: oracle.merge(records, since)})


def _across(rule: str, files: Sequence[tuple[str, list[Record]]]) -> Case:
    merged = oracle.merge(record for _, records in files for record in records)
    texts = {name: jsonl(records) for name, records in files}
    return Case(rule, [HERE + name for name, _ in files], texts, {STDOUT: merged})


def _group(draw: Draw, members: Sequence[tuple[str, bool]]) -> list[Record]:
    """Records with one id, given each one's date and whether it has an email."""
    identity = draw.id()
    return [
        draw.record(id=identity, date=date, email=draw.email() if has_email else None)
        for date, has_email in members
    ]


def _orders(draw: Draw, *members: tuple[str, bool]) -> list[Record]:
    return [r for order in itertools.permutations(members) for r in _group(draw, order)]


def _crowd(draw: Draw, count: int, prefix: str = "") -> list[Record]:
    """Groups of about four, scattered, with many ties."""
    ids = [prefix + draw.id() for _ in range(count // 4)]
    days = [draw.day() for _ in range(4)]
    crowd = [draw.record(id=draw.choice(ids), date=draw.choice(days)) for _ in range(count)]
    return [each | {"email": None} if draw.random() < 0.4 else each for each in crowd]


def battery(draw: Draw) -> Battery:
    """Every rule of the SPEC but the budget."""
    groups = dict(itertools.chain(_merging(draw), _values(draw), _schema(draw)))
    parts = [_case(rule, records) for rule, records in groups.items()]
    for rule, records in _spellings(draw):
        groups[rule] = records
        parts.append(_case(rule, records, spell.respelled(draw, records)))
    everything = list(itertools.chain(*groups.values()))
    text = "".join(part.files[IN] for part in parts)
    plain = _group(draw, [("2023-01-01", True), ("2024-01-01", True)])
    return Battery(
        plain=_case("plain records", [*plain, draw.record()]),
        parts=parts,
        joined=_case("all the record rules in one file", everything, text),
        singles=[*_since(draw), *_files(draw), *dedup_errors.cases(draw)],
    )


def _merging(draw: Draw) -> Rules:
    mid = draw.day()
    old, new = shift(mid, -1), shift(mid, 1)
    dates = [(old, mid), ("2023-12-31", "2024-01-01"), ("2024-01-31", "2024-02-01")]
    newest = [r for a, b in dates for r in _orders(draw, (a, True), (b, True))]
    yield "winner: the newest date", [*newest, *_orders(draw, (old, True), (new, False))]
    yield "winner: then an email", _orders(draw, (mid, True), (mid, False), (mid, False))
    ties = [r for has in (True, False) * 3 for r in _group(draw, [(mid, has)] * 3)]
    yield "winner: then the latest position", [*ties, *_group(draw, [(mid, True)] * 40)]
    yield "email: filled from the newest", _orders(draw, (old, True), (mid, True), (new, False))
    latest = [r for _ in range(2) for r in _orders(draw, (mid, True), (mid, True), (new, False))]
    yield "email: then from the latest", latest
    yield "email: may stay null", _orders(draw, (old, False), (new, False))
    kinds = list(itertools.product((old, mid, new), (True, False)))
    threes = [r for members in itertools.product(kinds, repeat=3) for r in _group(draw, members)]
    yield "merging: every group of three", threes
    yield "merging: scattered groups", _crowd(draw, 120)
    pairs = _orders(draw, (old, False), (mid, True), (new, True))
    yield (
        "tags: the group's union",
        [r | {"tags": [draw.word(), "web", draw.word()]} for r in pairs],
    )
    tags = draw.shuffled([*IN_BYTE_ORDER, *IN_BYTE_ORDER, "", " a"])
    yield "tags: sorted and distinct", [draw.record(tags=t) for t in (tags, ["z", "z"], [])]
    keyed = [r | {draw.word(6): 1, "till": i} for i, r in enumerate(_orders(draw, *kinds[1:6:2]))]
    yield "extra keys: the winner's only", keyed
    stem = draw.id()
    ends = ("a", "A", "a ", " a", "é", "e\u0301", "01", "1", "a\t")
    yield "ids: compared exactly", [draw.record(id=stem + end) for end in ends * 2]
    ids = (*IN_BYTE_ORDER, " ", '"', "#", "\\", "]", "\n", " x", "x")
    yield "ids: in byte order", [draw.record(id=identity) for identity in draw.shuffled(ids)]


def _values(draw: Draw) -> Rules:
    texts = (*FOREIGN, *AWKWARD, CONTROLS, NOT_LINE_ENDS, "", " Two  Spaces ", draw.word(5000))
    named = [draw.record(name=t, email=f"A+{t}@X", tags=[t], note=t) for t in texts]
    yield "values: text is kept", named
    numbers = (0, -0.0, -draw.money(1, 99), 0.123456, 1_234_567.891234, 2**53 - 1, 1e22, -1e300)
    yield "values: numbers are kept", [draw.record(amount=n, more=[n]) for n in numbers]
    deep: object = draw.word()
    for level in range(60):
        deep = [deep] if level % 2 else {"k": deep}
    yield "values: nested ones are kept", [draw.record(**draw.extras()), draw.record(deep=deep)]


def _schema(draw: Draw) -> Rules:
    kinds: list[object] = [None, True, False, 5, 0.5, "5", [], ["a"], {}, {"a": "b"}]
    shapes = ["2024-13-45", "0000-00-00", "9999-99-99", "2023-02-29", "", "2024-1-01", "2024-01-1"]
    shapes += ["24-01-01", "20240101", "01/02/2024", "2024-é-01", "2024-01-011", "12024-01-01"]
    shapes += [" 2024-01-01", "2024-01-01 ", "2024-01-01\n", "2024-01-01T00:00", "202-401-01"]
    day = draw.day()
    shapes += [day[:i] + mark + day[i + 1 :] for i in range(10) for mark in "x/-+7 :"]
    values: dict[str, Sequence[object]] = {
        "id": [*(kind for kind in kinds if kind != "5"), ""],
        "name": [*kinds, ""],
        "email": kinds,
        "amount": [*kinds, 0, ""],
        "date": [*kinds, *shapes],
        "tags": [*kinds, *(["a", kind] for kind in kinds), [5, "a"], ["a", None, "b"]],
    }
    for key, tried in values.items():
        records = [draw.record(**{key: value}) for value in tried]
        if key != "email":  # a missing email is not graded
            records.append({k: v for k, v in draw.record().items() if k != key})
            records.append({k.upper() if k == key else k: v for k, v in draw.record().items()})
        yield f"schema: {key}", [*records, draw.record()]
    faults: list[Record] = [{"name": 1}, {"amount": "1"}, {"date": "9999"}, {"tags": ["x", 1]}]
    skipped = []
    for fault in faults:
        kept, other = _group(draw, [("2020-01-01", False), ("2024-01-01", True)])
        skipped += [kept, other | {"tags": ["ghost"]} | fault]
    yield "schema: a skipped object adds nothing", skipped


def _spellings(draw: Draw) -> Rules:
    styles = range(spell.STYLES)
    yield "input: any key order and spacing", [draw.record(**draw.extras()) for _ in styles]
    text = f'{CONTROLS}"\\/ é\u07ff\u0800日\ud7ff\ue000\ufffd😀\U00010000\U0002a6d6\U0010fffd\\n'
    yield "input: every escape", [draw.record(name=text, **{text: 1}) for _ in styles]
    identity = f"{draw.id()}é/😀"
    same = [draw.record(id=identity, tags=["é/", draw.word()]) for _ in styles]
    yield "input: strings are compared decoded", same
    amounts = (0, 1200, -draw.money(1, 999), 0.00125, 12_345_678_901)
    yield "input: every number spelling", [draw.record(amount=a) for a in amounts for _ in styles]


def _since(draw: Draw) -> Iterator[Case]:
    since = draw.day()
    steps = (-1, 0, 1, -31, 31, -366, 366, draw.randint(-900, 900))
    dated = [draw.record(date=shift(since, step)) for step in steps]
    yield _case("since: earlier records go", dated, since=since)
    ghosts = _orders(draw, (shift(since, -1), True), (since, False))
    tagged = [each | {"tags": [draw.word()]} for each in ghosts]
    yield _case("since: they contribute nothing", tagged, since=since)
    odd = [draw.record(date=date) for date in ("2024-13-44", "2024-13-45", "2025-01-01")]
    yield _case("since: only the shape is checked", odd, since="2024-13-45")
    yield _case("no groups: nothing is printed", dated, since="2099-01-01")


def _files(draw: Draw) -> Iterator[Case]:
    day = draw.day()
    tied = [_group(draw, [(day, has)] * 3) for has in (True, False)]
    names = ("m.jsonl", "z two.jsonl", "a.txt")
    files = [(name, [*(group[i] for group in tied), draw.record()]) for i, name in enumerate(names)]
    files[0][1][:0] = _crowd(draw, 8)  # so that line numbers alone give another winner
    rule = "files: positions follow the arguments"
    yield _across(rule, files)
    yield _across(rule, [files[0], files[1], files[0]])
    yield _across("files: an empty one is fine", [files[0], ("empty.jsonl", []), files[1]])
    case = _across("lines: the last has no ending", files)
    yield replace(case, files={name: text.rstrip("\n") for name, text in case.files.items()})
    records = [draw.record() for _ in range(5)]
    for rule, text in spell.layouts_of(draw, records).items():
        yield _case(rule, records, text)
    for text in ("", "\n \n", "{}\n"):
        yield _case("no groups: nothing is printed", [], text)


def large(draw: Draw) -> Case:
    """500,000 lines in about 120,000 groups: 1000 copies of a block, which spans two files."""
    records = _crowd(draw, 500, MARK)
    files = [("first.jsonl", records[:250]), ("second.jsonl", records[250:])]
    prefixes = draw.prefixes(1000)
    case = _across("budget: 500,000 lines in 10 s", files)
    return replace(case, budget_s=10, prefixes=prefixes, expected_prefixes=sorted(prefixes))
