"""CSV field values on both sides of each of the normalizer's rules. The oracle says which side."""

import string
from collections.abc import Iterator

from verify.draw import AWKWARD, FOREIGN, IN_BYTE_ORDER, Draw, shift
from verify.oracle import month_length

Probe = tuple[str, list[str]]
"""A rule, whose name starts with its column's, and values for that column."""

FORMS = {"YYYY-MM-DD": "{0}-{1}-{2}", "MM/DD/YYYY": "{1}/{2}/{0}", "DD.MM.YYYY": "{2}.{1}.{0}"}
_CHARACTERS = string.ascii_letters + string.digits + string.punctuation + " \téЖ日"


def probes(draw: Draw) -> Iterator[Probe]:
    """The probes of every column."""
    for column in (_ids, _names, _emails, _amounts, _dates, _tags):
        yield from column(draw)


def in_each_form(days: list[str]) -> list[str]:
    """Rewrite YYYY-MM-DD texts, real or not, in the three forms."""
    return [form.format(*day.split("-")) for day in days for form in FORMS.values()]


def _ids(draw: Draw) -> Iterator[Probe]:
    lengths = (32, 33, 1, 0, 2, 31, 34, draw.randint(3, 30), draw.randint(35, 200))
    words = [draw.word(length, string.ascii_letters + string.digits) for length in lengths]
    yield "id: 1 to 32 characters", [*words, f" {words[0]}\t", " "]
    stem = draw.word(3)
    places = [f"{stem}{{}}x", f"{{}}{stem}", f"{stem}{{}}"]
    yield "id: allowed characters", [place.format(c) for c in _CHARACTERS for place in places]
    yield "id: kept as it is", [stem, stem.upper(), stem.title(), stem, "007", "1e3", "-", "A-_b"]


def _names(draw: Draw) -> Iterator[Probe]:
    a, b, c = (draw.word().title() for _ in range(3))
    runs = (" ", "  ", "\t", " \t ", " " * draw.randint(3, 9))
    yield "name: whitespace collapses", [f"{a}{run}{b}{run}{c}{run}{a}" for run in runs]
    yield "name: may be empty", ["", " ", "\t "]
    plain = [a.upper(), a.lower(), "null", "None", "12", "test", draw.word(draw.randint(300, 900))]
    yield "name: any text", [*plain, *FOREIGN, *AWKWARD, string.punctuation, "a\x01\x08\x1bb"]
    yield "name: quoted commas and quotes", [f"{a}, {b}", f'"{a}"', '"', '""', ",", f"'{a},{b}'"]


def _emails(draw: Draw) -> Iterator[Probe]:
    a, b, c = draw.word(), draw.word(), draw.word(3)
    domain = f"{b}.{c}"
    yield "email: empty is null", ["", " ", "\t", "null", "None"]
    yield "email: lower-cased", [f"{a.upper()}@{domain}", f"{a}@{domain.upper()}", "A+B@C.D"]
    ats = [domain, f"{a}@{b}@{domain}", f"{a}@@{domain}", f"{a}+x@y@{domain}", f"@{a}@{domain}"]
    yield "email: exactly one @", [*ats, f"{a}@{domain}@", f"{a}@{domain}@{domain}", "@"]
    parts = [f"{a}+{c}", f"{a}+{b}+{c}", f"{a}+", f"{a}++", f"{a}.{b}+{c}.x", "x+y"]
    pluses = [f"{a}@{b}+x.{c}", f"{a}+y@{b}+x.{c}"]
    yield "email: cut at the first +", [*(f"{part}@{domain}" for part in parts), *pluses]
    parts = ["", "+", f"+{a}", f"+{a}+{b}", "x"]
    yield "email: a local part remains", [f"{part}@{domain}" for part in parts]
    labels = [b, "", ".", f".{domain}", f"{domain}.", f"{b}..{c}", f".{b}", f"{b}.", "x.y"]
    labels += [f"{a}.{domain}", f"{a}.{b}..{c}", f"x.{a}.{domain}"]
    yield "email: a dotted domain", [f"{part}@{d}" for d in labels for part in (a, f"{a}.{c}")]
    odd = [f"{a}{mark}{c}@{b}{mark}x.{c}" for mark in string.punctuation + "é日7"]
    yield "email: no other limits", [*odd, f".{a}..{c}.@{domain}", "1@2.3", f"{a * 60}@{domain}"]


def _amounts(draw: Draw) -> Iterator[Probe]:
    n, m = draw.randint(1, 999), f"{draw.money(1, 999):.2f}"
    one, two, three = (draw.word(length, "123456789") for length in (1, 2, 3))
    wrapped = [f"({n})", f"({m})", f"(${m})", f"(${one},{three}.{two})", "(0)", "()"]
    yield "amount: parentheses", [*wrapped, f"({n}", f"{m})", f"(({n}))", f"){n}(", f"({n})0"]
    signs = [f"-{n}", f"-{m}", f"-0.{two}", f"-${m}", "-0", "-0.00", f"-{one},{three}"]
    yield "amount: minus", [*signs, f"--{n}", f"{n}-", f"+{n}", f"-+{n}", "-", f"\u2212{n}"]
    yield "amount: not both signs", [f"(-{n})", f"(-${m})", f"-({n})", f"-(${m})", f"($-{n})"]
    dollars = [f"${n}", f"${m}", f"$${n}", f"$-{n}", f"$({n})", f"{n}$", f"{one}${two}", "$"]
    yield "amount: dollar sign", [*dollars, f"€{n}", f"£{n}", f"USD{n}", f"-$${n}", "($)"]
    groups = [f"{head},{three}" for head in (one, two, three, "")]
    groups += [f"{one},{tail}" for tail in (one, two, three + one, "", f",{three}", f"{three},")]
    groups += [f"{one},{two},{three}", f"{one},{one},{two}", "1000,000", "1,000000", "1,000,00"]
    decimals = [f"{one}.{one},{one}", f"{one}.{three},{two}", f"{one}.,{two}", f"{one}.{two},"]
    yield "amount: commas", [*groups, *(f"{group}.{two}" for group in groups), *decimals]
    points = [f"{n}.{one}", f"{n}.0{one}", f"{n}.{one}0", f"{n}.{three}", f"{n}.000", f"{n}.{two}0"]
    points += [f".{one}", f"{n}.", ".", f"{n}..{one}", f"{n}.{one}.{one}", "0.01", "0.29", "19.99"]
    yield "amount: decimals", [*points, f"{one},{three}.{three}", f"-.{two}", f"{one},{three}."]
    words = ["", " ", "abc", "1e3", "1E2", "nan", "inf", "-Infinity", "0x1f", "1_000", f"{n}x{one}"]
    yield "amount: digits only", [*words, "0", "0.00", f"00{n}", f"{n:012}", f"x{n}", f"{n}%"]
    edge = ["1000000", "1000000.00", "1,000,000", "1000000.01", "1,000,000.01", "999999.99"]
    edge += ["1000001", f"1000000.{two}", str(draw.randint(10**6 + 2, 10**8)), "9" * 30]
    edge.append(f"{draw.money(900_000, 999_999):.2f}")
    yield "amount: at most 1,000,000", [s.format(e) for e in edge for s in ("{}", "-{}", "(${})")]


def _dates(draw: Draw) -> Iterator[Probe]:
    year, month = draw.randint(1991, 2034), draw.randint(1, 9)
    day = draw.choice([day for day in range(1, 10) if day != month])
    both = [f"{year}-0{month}-0{day}", f"{year}-11-23", f"{year}-23-11", draw.day()]
    for name, form in FORMS.items():
        yield f"date: {name}", [form.format(*text.split("-")) for text in both]
    short = [f"{year}-{month}-0{day}", f"{year}-0{month}-{day}", f"{year}-{month}-{day}"]
    short += [f"{year % 100:02}-11-23", f"0{year}-11-23", f"{year}-011-23", f"{year}-11-023"]
    short += [f"{year}- {month}-23", f"{year}-11- {day}", f"{year}-+{month}-23"]
    yield "date: zero-padded", in_each_form(short)
    marks = [(a, b) for a in ("-", "/", ".", " ", "x", "") for b in ("-", "/", ".", " ", "x", "")]
    others = [text for a, b in marks for text in (f"{year}{a}03{b}09", f"03{a}09{b}{year}")]
    others += [f"{text}{tail}" for text in in_each_form(both[:1]) for tail in ("T10:00", " 1", "Z")]
    others += [f"x{text}" for text in in_each_form(both[:1])]
    yield "date: no other form", [*others, "", f"{year}-W10-6", f"{year}-03", f"Mar 9 {year}"]
    years = (draw.randrange(1992, 2036, 4), draw.randrange(1991, 2036, 2))
    ends = [
        f"{y}-{m:02}-{d:02}"
        for y in years
        for m in range(1, 13)
        for d in (0, 1, month_length(y, m), month_length(y, m) + 1)
    ]
    yield "date: a day that exists", in_each_form([*ends, f"{year}-00-10", f"{year}-13-10"])
    yield "date: leap years", in_each_form([f"{y}-02-29" for y in range(1990, 2036)])
    edges = [shift(edge, days) for edge in ("1990-01-01", "2035-12-31") for days in (-1, 0, 1)]
    edges += [draw.day("1900-01-01", "1989-12-30"), draw.day("2036-01-02", "2100-01-01")]
    yield "date: 1990 to 2035", in_each_form([*edges, "0000-01-01", "9999-12-31"])


def _tags(draw: Draw) -> Iterator[Probe]:
    many = draw.shuffled(f"{draw.word(3)}{i}" for i in range(draw.randint(12, 20)))
    a, b, c = many[:3]
    splits = [f"{a};{b}", f"{a}|{b}", f"{a};{b}|{c}", f"{a}|{b};{c}", f"{a},{b};{c}", f"{a} {b}"]
    yield "tags: split at ; and |", [*splits, f";{a};;{b}||", "", ";", "|", " ; "]
    yield "tags: trimmed, lower-cased", [f"{a} ; {b}\t|\t{c}", f"{a.upper()};{b.title()}"]
    marked = [f"{b};{text}" for m in _CHARACTERS for text in (f"{a}{m}x", f"{m}{a}", f"{a}{m}")]
    yield "tags: allowed characters", [*marked, "_", "7", "x", draw.word(80), "not-one"]
    order = [";".join(draw.shuffled(IN_BYTE_ORDER)), "b;a_;a1;ab;_;9;10;B"]
    yield "tags: distinct and sorted", [f"{a};{b};{a}", f"{a};{a.upper()}; {a}", *order]
    ten = ";".join(many[:10])
    counts = [";".join(many[:count]) for count in (10, 11, 9, len(many))]
    yield "tags: at most 10", [*counts, f"{ten};{a}", f"{ten}|{b.upper()}", f"{ten};no-no;;"]
