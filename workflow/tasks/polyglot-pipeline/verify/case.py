"""What a case is: a command line, its input files, and what a correct program does with them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias

# Malformed records are part of the task, so these stay as loose as the JSON that they hold.
Record: TypeAlias = dict[str, Any]

STDOUT = "stdout"
HERE = "<case>/"
"""In an argument: the folder that holds the case's files."""
MARK = "X00000"
"""In the ids of a large input's block: where each copy puts its own prefix."""


class Exit(Enum):
    """The exit codes that a case accepts."""

    SUCCESS = "exit 0"
    FAILURE = "a non-zero exit"
    USAGE = "exit 2"

    def accepts(self, code: int) -> bool:
        """Say whether a program may end with this code."""
        return {Exit.SUCCESS: code == 0, Exit.FAILURE: code != 0, Exit.USAGE: code == 2}[self]


@dataclass(frozen=True)
class Case:
    """One run of a program. Cases that name the same rule earn one point between them."""

    rule: str
    args: list[str]
    files: Mapping[str, str] = field(default_factory=dict)
    outputs: Mapping[str, list[Record]] = field(default_factory=dict)
    exit: Exit = Exit.SUCCESS
    absent: list[str] = field(default_factory=list)
    header: str = ""
    """What each input file starts with."""
    stale: bool = False
    """The outputs exist before the run, and are longer than what should replace them."""
    budget_s: float | None = None
    prefixes: list[str] = field(default_factory=lambda: [MARK])
    """Each input file is a block, written once for each of these."""
    expected_prefixes: list[str] = field(default_factory=lambda: [MARK])
    """Each output is a block too, expected once for each of these."""
    one_document: bool = False
    """The output is a single JSON value in any layout, and not one value a line."""
    only_keys: bool = False
    """The document may have keys other than the expected ones: other rules judge those."""

    @property
    def shows_work(self) -> bool:
        """False if a program that does nothing, or that reads nothing, could pass."""
        return any(self.outputs.values()) and any(map(str.strip, self.files.values()))


@dataclass(frozen=True)
class Battery:
    """A component's small cases."""

    plain: Case
    """A program that exits with an error on this, or passes a limit, is tried no further."""
    singles: list[Case]
    parts: list[Case] = field(default_factory=list)
    joined: Case | None = None
    """The inputs of all the parts in one. A program that passes it is not run on each."""

    @property
    def cases(self) -> list[Case]:
        """Every case, in the order in which they are run."""
        return [self.plain, *filter(None, [self.joined]), *self.parts, *self.singles]


def jsonl(records: Iterable[Record]) -> str:
    """Spell records one a line, with non-ASCII text as it is."""
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
