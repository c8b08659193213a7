"""Seeded random values for the cases."""

import datetime
import itertools
import random
import string
from collections.abc import Iterable
from typing import Any, TypeVar

from verify.case import Record

T = TypeVar("T")

FOREIGN = ("Zoë Müller", "José Peña", "李小龙", "Ольга", "Ωμέγα", "😀 𝒳", "e\u0301 ﬁ", "ｚ")
AWKWARD = ('say "hi"', "back\\slash\\", "a/b", "it's", "{[,:]}", "\\u0041", "$HOME `x` %s *", "#")
CONTROLS = "".join(map(chr, range(1, 32))) + "\x7f"
NOT_LINE_ENDS = "a\u2028b\u2029c\x85d"
IN_BYTE_ORDER = ("-", "10", "9", "A", "B", "Z", "_", "a", "a b", "a-", "aa", "b", "é", "ｚ", "😀")
"""Sorting by case, by number, by length, by locale or by UTF-16 puts these in another order."""

# Filler is plain, so that a fault in one rule does not fail the cases of all the others.
_NAMES = ("Ada", "Bo", "Cy Young", "Dana Lee", "Eli van Dam", "Fay O'Neil", "Gus", "Hana Ito")
_TAGS = ("bulk", "gift", "new", "promo", "retail", "sale", "vip", "web", "wholesale")
_DOMAINS = ("example.com", "example.org", "example.net", "shop.example")


class Draw(random.Random):
    """A stream of values that depends only on the seed and a label."""

    def __init__(self, seed: int, label: str) -> None:
        super().__init__(f"{seed} {label}")
        self._serial = itertools.count(100)

    def word(self, length: int = 5, letters: str = string.ascii_lowercase) -> str:
        return "".join(self.choices(letters, k=length))

    def id(self) -> str:
        """An id that is neither another id nor a part of one."""
        return f"{self.word(2)}{next(self._serial)}{self.word(1)}"

    def email(self) -> str:
        return f"{self.word()}@{self.choice(_DOMAINS)}"

    def tags(self) -> list[str]:
        return sorted(self.sample(_TAGS, self.randint(0, 3)))

    def money(self, low: float, high: float) -> float:
        """An amount in whole cents, both ends included."""
        return self.randint(round(low * 100), round(high * 100)) / 100

    def day(self, first: str = "1990-01-01", last: str = "2035-12-31") -> str:
        low, high = (datetime.date.fromisoformat(day).toordinal() for day in (first, last))
        return datetime.date.fromordinal(self.randint(low, high)).isoformat()

    def blank(self) -> str:
        return self.word(self.randint(1, 3), " \t")

    def shuffled(self, items: Iterable[T]) -> list[T]:
        mixed = list(items)
        self.shuffle(mixed)
        return mixed

    def record(self, **given: Any) -> Record:
        """A valid record of a small sale, with any of its values given."""
        drawn = {
            "id": self.id(),
            "name": self.choice(_NAMES),
            "email": self.email(),
            "amount": self.money(1, 999),
            "date": self.day("2021-01-01", "2024-12-31"),
            "tags": self.tags(),
        }
        return drawn | given

    def extras(self) -> Record:
        """Keys beyond the six, with every kind of JSON value."""
        inner = {"id": self.word(), "date": "2099-01-01", "amount": 0, "tags": ["z", "a", "z"]}
        return {
            self.word(7): self.randint(2, 99),
            "flags": [True, False, None, 0, 1, "", [], {}],
            "nested": {"inner": inner, "list": [[self.money(-9, 9)], {"k": None}]},
            "void": None,
            'é "\\\n': self.choice(FOREIGN),
            "": self.choice(AWKWARD),
        }

    def prefixes(self, count: int) -> list[str]:
        """Distinct stand-ins for case.MARK, in no order."""
        return [f"X{number}" for number in self.sample(range(10_000, 100_000), count)]


def shift(day: str, days: int) -> str:
    """The date so many days later."""
    return (datetime.date.fromisoformat(day) + datetime.timedelta(days)).isoformat()
