"""Comparing output with the oracle's answer as JSON values, in bounded memory."""

import json
import math
from dataclasses import dataclass
from typing import BinaryIO

from verify import limits
from verify.case import MARK, Record

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Difference:
    """The first place where an output is wrong, and the ids of the records concerned."""

    expected: str
    actual: str
    ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class _NotJson:
    text: str


def same(expected: object, actual: object) -> bool:
    """Compare JSON values. Numbers have a tolerance, and are neither strings nor booleans."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(
            same(value, actual[key]) for key, value in expected.items()
        )
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(same, expected, actual))
    if isinstance(expected, bool) or isinstance(actual, bool):
        return expected is actual
    if isinstance(expected, int | float) and isinstance(actual, int | float):
        return math.isclose(expected, actual, rel_tol=1e-15, abs_tol=TOLERANCE)
    return expected == actual


def document(output: BinaryIO, expected: Record, only_keys: bool) -> Difference | None:
    """Compare one JSON object in any layout, and show only the keys that are wrong."""
    actual = _parse(output.read(limits.LINE_BYTES))
    if output.read(1):
        return Difference(_show(expected), "more than one object's worth of output")
    if not isinstance(actual, dict):
        return Difference(_show(expected), _show(actual))
    wrong = [key for key in expected if key not in actual or not same(expected[key], actual[key])]
    wrong += [] if only_keys else sorted(actual.keys() - expected.keys())
    if not wrong:
        return None
    wanted, found = ({k: side[k] for k in wrong if k in side} for side in (expected, actual))
    return Difference(_show(wanted), _show(found))


def lines(output: BinaryIO, block: list[Record], prefixes: list[str]) -> Difference | None:
    """Compare JSON lines with a block of records that is expected once for each prefix.

    A copy that is byte for byte one already accepted, but for its prefix, is not parsed again.
    """
    accepted: list[bytes] = []
    for prefix in prefixes:
        start = output.tell()
        if accepted:
            guess = prefix.encode().join(accepted)
            if output.read(len(guess)) == guess:
                continue
            output.seek(start)
        records = block if prefix == MARK else json.loads(json.dumps(block).replace(MARK, prefix))
        if difference := _records(output, records):
            return difference
        if len(prefixes) > 1:
            accepted = _pieces(output, start, prefix, len(block))
    if surplus := output.readline(limits.LINE_BYTES):
        actual = _parse(surplus)
        return Difference("no more lines", _show(actual), _ids(actual))
    return None


def _pieces(output: BinaryIO, start: int, prefix: str, count: int) -> list[bytes]:
    """Split the copy just read at its prefixes, provided that each id shows its prefix plainly."""
    size = output.tell() - start
    if size > 16 * limits.LINE_BYTES:
        return []
    output.seek(start)
    pieces = output.read(size).split(prefix.encode())
    return pieces if len(pieces) == count + 1 else []


def _records(output: BinaryIO, records: list[Record]) -> Difference | None:
    for expected in records:
        line = output.readline(limits.LINE_BYTES)
        if not line:
            return Difference(_show(expected), "no more lines", _ids(expected))
        actual = _parse(line)
        if not same(expected, actual):
            return Difference(_show(expected), _show(actual), _ids(actual) + _ids(expected))
    return None


def _number(text: str) -> float:
    value = float(text)
    return int(value) if abs(value) < 2**53 else value


_DECODER = json.JSONDecoder(parse_int=_number)


def _parse(data: bytes) -> object:
    try:
        return _DECODER.decode(data.decode())
    except (ValueError, RecursionError):
        return _NotJson(data[:200].decode(errors="replace"))


def _ids(value: object) -> tuple[str, ...]:
    if isinstance(value, dict) and "id" not in value:
        value = value.get("record")
    found = value.get("id") if isinstance(value, dict) else None
    return (found,) if isinstance(found, str) and found else ()


def _show(value: object) -> str:
    if isinstance(value, _NotJson):
        return f"not JSON: {value.text!r}" if value.text else "nothing"
    try:
        return json.dumps(value, ensure_ascii=False, sort_keys=True)
    except RecursionError:
        return "a deeply nested value"
