"""Read Codex's rollout files one row at a time, in bounded memory."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from assay.transcript.model import epoch_seconds

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Row = dict[str, Any]
"""One line as Codex wrote it. `type` is always a string and `payload` always a mapping."""

SUFFIXES = (".jsonl", ".jsonl.zst")
MAX_LINE_BYTES = 16 * 2**20
_FIRST_TYPE = re.compile(rb'"type"\s*:\s*"(\w+)"')
_NAMES = re.compile(r'"(call_id|name|role)"\s*:\s*"([^"]*)"')
OVERLONG = "[too long to show: see the rollout]"


def files(path: Path) -> list[Path]:
    """The rollout at a path, or those anywhere below it, oldest name first."""
    if path.is_file():
        return [path]
    found = {file for file in path.rglob("*.jsonl*") if file.name.endswith(SUFFIXES)}
    found = {file for file in found if file.name.startswith("rollout-")} or found
    # While Codex compresses a rollout, both forms exist.
    once = (f for f in found if f.is_file() and (f.suffix != ".zst" or plain(f) not in found))
    return sorted(once, key=lambda file: (file.name, file))


def plain(file: Path) -> Path:
    """A rollout's path before it was compressed."""
    return file.with_name(file.name.removesuffix(".zst"))


def records(path: Path) -> Iterator[Row]:
    """Stream the rows of a rollout, or of a folder of them, skipping lines that are not rows."""
    for file in files(path):
        yield from (row for row, _ in rows_from(file, 0) if row is not None)


def rows_from(file: Path, offset: int) -> Iterator[tuple[Row | None, int]]:
    """Each line after an offset with the offset of its end; None stands for a damaged line.

    A cut-off last line is left unread, so a caller can come back once Codex has finished it.
    """
    try:
        yield from _rows(file, offset)
    except (zstd.ZstdError, EOFError):
        yield None, offset


def _rows(file: Path, offset: int) -> Iterator[tuple[Row | None, int]]:
    with zstd.open(file) if file.suffix == ".zst" else file.open("rb") as stream:
        stream.seek(offset)
        while line := stream.readline(MAX_LINE_BYTES):
            whole = line.endswith(b"\n")
            if not whole and len(line) == MAX_LINE_BYTES:
                row, whole = _outline(line), _skip_line(stream)
                if not whole:
                    return
            else:
                row = _parse(line)
            if row is None and not whole:
                return  # its rest may have come by now, and would be read as a line of its own
            if not line.isspace():
                yield row, stream.tell()


def seconds(row: Row) -> float | None:
    """When a row was written, in epoch seconds."""
    return epoch_seconds(row.get("timestamp"))


def dig(value: Any, *keys: str) -> Any:
    """Follow keys into nested mappings; None where the shape differs."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _parse(line: bytes) -> Row | None:
    try:
        row = json.loads(line.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    if not isinstance(row, dict):
        return None
    if "payload" not in row:
        return _wrap_bare(row)
    payload = row["payload"] if isinstance(row["payload"], dict) else {}
    return row | {"type": str(row.get("type")), "payload": payload}


def _wrap_bare(row: Row) -> Row:
    """The earliest rollouts hold a header and then items, with no envelope."""
    kind = str(row.get("type", "session_meta" if "id" in row else "unknown"))
    if kind in {"message", "reasoning"} or kind.endswith(("_call", "_call_output")):
        kind = "response_item"
    return {"timestamp": row.get("timestamp"), "type": kind, "payload": row}


def _outline(head: bytes) -> Row | None:
    """What the start of an overlong line says about it: enough to count a compaction or a call."""
    kinds = [kind.decode() for kind in _FIRST_TYPE.findall(head[:512])]
    if not kinds:
        return None
    start = head[:2048].partition(b'"payload"')[2].decode(errors="replace")
    payload = {"type": kinds[1] if kinds[1:] else None, "start": start, "output": OVERLONG}
    named = dict(reversed(_NAMES.findall(start)))
    return {"type": kinds[0], "payload": named | payload}


def _skip_line(stream: BufferedIOBase) -> bool:
    """Move past the current line; False if the file ends first."""
    while piece := stream.readline(2**20):
        if piece.endswith(b"\n"):
            return True
    return False
