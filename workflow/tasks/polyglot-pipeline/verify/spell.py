"""The same JSON values in the other spellings and layouts that a reader must accept."""

import json
from collections.abc import Callable, Iterable
from decimal import Decimal

from verify.case import Record, jsonl
from verify.draw import Draw


def number_forms(value: float) -> list[str]:
    """Spellings of exactly this number."""
    exact = Decimal(repr(value))
    plain = f"{exact:f}"
    return [
        plain,
        plain + ("00" if "." in plain else ".0"),
        f"{exact:E}",
        f"{exact.scaleb(-2):f}e2",
        f"{exact.scaleb(-1):f}e+01",
        f"{exact.scaleb(3):f}E-3",
    ]


def _escape(character: str, digits: str) -> str:
    units = character.encode("utf-16-be")
    return "".join(
        f"\\u{int.from_bytes(units[i : i + 2]):04{digits}}" for i in range(0, len(units), 2)
    )


_STRING_FORMS: tuple[Callable[[str], str], ...] = (
    lambda text: json.dumps(text, ensure_ascii=False),
    lambda text: json.dumps(text).replace("/", "\\/"),
    lambda text: '"' + "".join(_escape(character, "x") for character in text) + '"',
    lambda text: '"' + "".join(_escape(character, "X") for character in text) + '"',
)
STYLES = 6
_GAPS = ("", " ", "\t", "  \t ")


def spell(draw: Draw, value: object, style: int) -> str:
    """Write a value in one of STYLES styles, which between them use every form of every token."""
    gap = _GAPS[style % len(_GAPS)]
    if isinstance(value, dict):
        members = [
            f"{spell(draw, key, style)}{gap}:{gap}{spell(draw, item, style)}"
            for key, item in draw.shuffled(value.items())
        ]
        return "{" + gap + f"{gap},{gap}".join(members) + gap + "}"
    if isinstance(value, list):
        return "[" + gap + f"{gap},{gap}".join(spell(draw, v, style) for v in value) + gap + "]"
    if isinstance(value, str):
        return _STRING_FORMS[style % len(_STRING_FORMS)](value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number_forms(value)[style]
    return json.dumps(value)


def respelled(draw: Draw, records: Iterable[Record]) -> str:
    """Write records one a line, taking the styles in turn."""
    return "".join(
        f"{_GAPS[i % 3]}{spell(draw, record, i % STYLES)}{_GAPS[i % 4]}\n"
        for i, record in enumerate(records)
    )


def layouts(draw: Draw, text: str) -> dict[str, str]:
    """Five or more lines in each layout that must not change their meaning, by rule."""
    lines = text.removesuffix("\n").split("\n")
    blanks = ["", " ", "\t", f" \t{draw.blank()}", "\n"]
    spaced = "".join(f"{blanks[i % 5]}\n{line}\n" for i, line in enumerate(lines)) + "\n \n"
    return {
        "lines: blank ones are skipped": spaced + "\t",
        "lines: CRLF endings": spaced.replace("\n", "\r\n"),
        "lines: the last has no ending": "\n".join(lines),
    }


def layouts_of(draw: Draw, records: Iterable[Record]) -> dict[str, str]:
    """The layouts of a file of records."""
    return layouts(draw, jsonl(records))
