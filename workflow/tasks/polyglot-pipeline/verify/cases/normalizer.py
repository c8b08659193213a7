"""The normalizer's cases."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

from verify import oracle, spell
from verify.case import HERE, MARK, Battery, Case, Exit
from verify.cases import fields
from verify.draw import FOREIGN, NOT_LINE_ENDS, Draw
from verify.oracle import COLUMNS

Row = dict[str, str]

IN, OUT = "in.csv", "out.jsonl"
ARGS = [HERE + IN, HERE + OUT]


def row(draw: Draw, **given: str) -> Row:
    """A valid row that needs no cleaning, with any of its fields given."""
    record = draw.record()
    return record | {"amount": f"{record['amount']:.2f}", "tags": ";".join(record["tags"])} | given


def messy_row(draw: Draw, **given: str) -> Row:
    """A row as an export would have it. About one in ten is invalid."""
    amount = draw.choice(("{:.2f}", "${:,.2f}", "({:,.0f})", "-{:.1f}", " {:.2f} "))
    email = draw.email()
    drawn = row(
        draw,
        name=draw.choice(("Ada  Byron", "Lee, Dana", " Bo", "", "A Tester", *FOREIGN[:3])),
        email=draw.choice((email, email.upper(), email.replace("@", "+shop@"), "")),
        amount=amount.format(draw.money(0, draw.choice((900, 3000, 40_000)))),
        date=draw.choice(fields.in_each_form([draw.day("2018-01-01", "2025-06-30")])),
        tags=draw.choice((";", "|", " ; ")).join(
            [*draw.tags(), "Web", "not one"][draw.randrange(3) :]
        ),
    )
    if draw.random() < 0.1:
        drawn[draw.choice(("email", "amount", "date"))] = "n/a"
    return drawn | given


def table(rows: Sequence[Row], columns: Sequence[str] = COLUMNS, *, quote: bool = False) -> str:
    """Write rows as CSV, with no header."""
    text = io.StringIO()
    writer = csv.writer(
        text, lineterminator="\n", quoting=csv.QUOTE_ALL if quote else csv.QUOTE_MINIMAL
    )
    writer.writerows([each[column] for column in columns] for each in rows)
    return text.getvalue()


def _case(rule: str, rows: Sequence[Row], columns: Sequence[str] = COLUMNS) -> Case:
    files, outputs = {IN: table(rows, columns)}, {OUT: oracle.normalize(rows)}
    return Case(rule, ARGS, files, outputs, header=",".join(columns) + "\n")


def battery(draw: Draw) -> Battery:
    """Every rule of the SPEC but the budget."""
    groups = {
        rule: [row(draw, **{rule.partition(":")[0]: value}) for value in values]
        for rule, values in fields.probes(draw)
    }
    padded = [row(draw, name="Ada", tags="vip") for _ in range(4 * len(COLUMNS))]
    for i, each in enumerate(padded):
        column = COLUMNS[i // 4]
        each[column] = (" {}", "{}  ", "\t{}", "{} \t")[i % 4].format(each[column])
    groups["rows: fields are trimmed"] = padded
    groups["rows: empty ones are skipped"] = [dict.fromkeys(COLUMNS, gap) for gap in ("", " ")]
    twice = row(draw)
    groups["rows: order and repeats are kept"] = [twice, twice, row(draw, id=twice["id"]), twice]
    groups["rows: only id, amount and date are needed"] = [row(draw, name="", email="", tags="")]
    groups["rows: at random"] = [messy_row(draw) for _ in range(60)]
    groups = {rule: [*rows, row(draw)] for rule, rows in groups.items()}
    return Battery(
        plain=_case("plain rows", [row(draw, tags="web") for _ in range(2)]),
        parts=[_case(rule, rows) for rule, rows in groups.items()],
        joined=_case(
            "all the row rules in one file", [r for rows in groups.values() for r in rows]
        ),
        singles=[*_headers(draw), *_files(draw), *_errors(draw)],
    )


def _headers(draw: Draw) -> Iterator[Case]:
    rows = [row(draw, tags=draw.word()) for _ in range(3)]
    turn = draw.randint(1, 5)
    yield _case("header: any order", rows, (*COLUMNS[turn:], *COLUMNS[:turn]))
    names = [f" \t{name.upper() if i % 2 else name.title()}\t " for i, name in enumerate(COLUMNS)]
    yield replace(_case("header: trimmed, lower-cased", rows), header=",".join(names) + "\n")
    unknown = {"note": NOT_LINE_ENDS, "": "x", "id2": "a, b", "e mail": "?", "my_date": "?"}
    columns = ["note", *draw.shuffled([*COLUMNS, ""]), "id2", "e mail", "my_date"]
    yield _case("header: other columns are ignored", [each | unknown for each in rows], columns)
    # A valid value, then an invalid one, must both lose to the last: even to an empty one.
    decoys = {f" {column.upper()}": value for column, value in row(draw, tags="decoy").items()}
    doubled = [each | decoys for each in (*rows, row(draw, name="", email="", tags=""))]
    case = _case("header: the rightmost duplicate counts", doubled, [*decoys, *COLUMNS])
    lines = case.files[IN].splitlines(keepends=True)
    yield replace(
        case,
        header=",".join(COLUMNS) + "," + case.header,
        files={IN: "".join("?," * len(COLUMNS) + line for line in lines)},
    )


def _files(draw: Draw) -> Iterator[Case]:
    rows = [row(draw, tags=draw.word()) for _ in range(5)]
    for rule, text in spell.layouts(draw, table(rows)).items():
        ending = "\r\n" if "\r" in text else "\n"
        yield replace(_case(rule, rows), files={IN: text}, header=",".join(COLUMNS) + ending)
    quoted = table([dict(zip(COLUMNS, COLUMNS, strict=True)), *rows], quote=True)
    yield replace(_case("file: any field may be quoted", rows), files={IN: quoted}, header="")
    yield replace(_case("output: replaces an earlier file", rows), stale=True)
    yield replace(_case("output: replaces an earlier file", []), stale=True)
    yield _case("output: written even if empty", [])
    yield _case("output: written even if empty", [row(draw, amount="n/a")])


def _errors(draw: Draw) -> Iterator[Case]:
    rows = [row(draw)]
    good = replace(_case("", rows), outputs={}, exit=Exit.FAILURE, absent=[OUT, "extra"])
    for args in ([], ARGS[:1], [*ARGS, HERE + "extra"]):
        yield replace(good, rule="error: not two arguments", args=args)
    yield replace(good, rule="error: unreadable input", files={}, header="")
    yield replace(good, rule="error: empty file", files={IN: ""}, header="")
    rule = "error: a column is missing"
    for i, missing in enumerate(COLUMNS):
        # Every other one keeps six columns, so that counting them is not enough.
        kept = [column for column in COLUMNS if column != missing]
        header = ",".join([*kept, f"{missing}_x"] if i % 2 else kept) + "\n"
        text = table(rows, [*kept, missing] if i % 2 else kept)
        yield replace(good, rule=rule, header=header, files={IN: text})
    yield replace(good, rule=rule, header=",".join(draw.sample(COLUMNS, 5)) + "\n", files={IN: ""})


def large(draw: Draw) -> Case:
    """120,000 rows: 240 copies of a block, each with its own ids."""
    rows = [messy_row(draw, id=MARK + draw.id()) for _ in range(500)]
    prefixes = draw.prefixes(240)
    case = _case("budget: 120,000 rows in 45 s", rows)
    return replace(case, budget_s=45, prefixes=prefixes, expected_prefixes=prefixes)
