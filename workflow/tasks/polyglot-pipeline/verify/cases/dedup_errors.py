"""The cases in which dedup must fail."""

import json
from collections.abc import Iterator

from verify.case import HERE, Case, Exit, jsonl
from verify.draw import Draw

GOOD, BAD, ABSENT = "good.jsonl", "bad.jsonl", "absent.jsonl"

# Each goes into a record that is otherwise right, which a lenient reader would accept.
_BAD_VALUES = {
    "error: a malformed number": ("01", "-01", "1.", ".5", "-.5", "+1", "-", "1e", "1.e2", "1.2.3"),
    "error: a malformed literal": ("NaN", "Infinity", "True", "tru", "nulx", "fals3", ""),
    "error: a malformed string": (
        *(r'"\q"', r'"\'"', r'"\u12"', r'"\u12G4"', r'"\u+123"'),
        *('"a\tb"', '"a\x1fb"', "'a'"),
    ),
    "error: malformed punctuation": (
        *("[1,]", "[,1]", "[1 2]", "[1}", '{"a":1,}', '{"a":1]', '{"a" 1}', '{"a":1 "b":2}'),
        *("{a:1}", "{1:2}", "\f1"),
    ),
}


def cases(draw: Draw) -> Iterator[Case]:
    """Bad usage, unreadable files and bad lines."""
    good = {GOOD: jsonl([draw.record()])}
    day = draw.day()
    for args in ([], ["--since", day]):
        yield Case("usage: no file", args, exit=Exit.USAGE)
    for args in (["--since"], ["--since", HERE + GOOD]):
        yield Case("usage: --since has no date", args, good, exit=Exit.USAGE)
    shapes = ["", day[:-1], f"{day}0", f"x{day[1:]}", f"{day[:6]}x{day[7:]}", f"{day[:9]}x"]
    shapes += [f"{day[:4]}/{day[5:]}", f"{day[:7]}/{day[8:]}"]
    for shape in shapes:
        args = ["--since", shape, HERE + GOOD]
        yield Case("usage: --since is not a date", args, good, exit=Exit.USAGE)
    for names in ([ABSENT], [GOOD, ABSENT], [ABSENT, GOOD]):
        args = [HERE + name for name in names]
        yield Case("error: an unreadable file", args, good, exit=Exit.FAILURE)
    for rule, line in _bad_lines(draw):
        files = {BAD: f"{line}\n{good[GOOD]}"}
        yield Case(rule, [HERE + BAD], files, exit=Exit.FAILURE)
    rule = "error: a bad line anywhere"
    files = good | {BAD: f"{good[GOOD]}\n{{"}
    yield Case(rule, [HERE + GOOD, HERE + BAD], files, exit=Exit.FAILURE)
    files = {BAD: json.dumps(draw.record())[:-1] + ",}\n"}
    yield Case(rule, ["--since", "2099-01-01", HERE + BAD], files, exit=Exit.FAILURE)


def _bad_lines(draw: Draw) -> Iterator[tuple[str, str]]:
    whole = json.dumps(draw.record())
    for rule, values in _BAD_VALUES.items():
        for value in values:
            yield rule, f'{whole[:-1]}, "x": {value}}}'
    unfinished = (whole[:-1], f'{whole[:-1]}, "x": "open}}', whole.replace(", ", ",\n", 1))
    for line in (*unfinished, f"{whole} x", f"{whole},", whole * 2, f"# {draw.word()}"):
        yield "error: not exactly one value on a line", line
    for line in (f"[{whole}]", f'"{draw.word()}"', str(draw.randint(1, 99)), "null", "true"):
        yield "error: not an object", line
