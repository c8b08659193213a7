"""Intendant's session logs: follow them while it runs, and gather them afterwards."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from assay.agents.codex.rollout_rows import dig
from assay.system import files, trees
from assay.system.growing import GrowingFile
from assay.transcript import ledger

FOLDER = "intendant_logs"
REWINDS = "context_rewinds"
ABNORMAL_ENDINGS = frozenset({"loop_error", "task_complete", "session_ended"})


@dataclass(frozen=True)
class Event:
    """A row of a session log, or a frame from the dashboard."""

    name: str
    session_id: str | None = None
    backend_session_id: str | None = None
    message: str = ""
    approval_id: int | None = None
    reason: str = ""  # of an ending, without the words that the log puts around it

    @classmethod
    def parse(cls, text: str | bytes) -> Self | None:
        """None for what is not an event. A log keeps under `data` what a frame has at the top."""
        try:
            row = json.loads(text)
        except ValueError:
            return None
        if not isinstance(name := dig(row, "event"), str):
            return None
        fields = row | (row["data"] if isinstance(row.get("data"), dict) else {})
        message = row.get("message") or fields.get("message") or fields.get("reason") or ""
        ids = fields.get("session_id"), fields.get("backend_session_id")
        return cls(name, *ids, str(message), fields.get("id"), str(fields.get("reason") or message))


class Follower:
    """Reads the events that a session log has gained since the last look."""

    def __init__(self, folder: Path) -> None:
        self._log = GrowingFile(folder / "session.jsonl")

    def news(self) -> Iterator[Event]:
        """The events on the whole lines that are new."""
        with suppress(FileNotFoundError):
            yield from filter(None, map(Event.parse, self._log.new_lines()))


class Followers:
    """Follows every log of one Intendant, also those of sessions that start later."""

    def __init__(self, logs: Path, state_root: Path) -> None:
        self._logs, self._state_root = logs, state_root
        self._each: dict[Path, Follower] = {}

    def all(self) -> Iterator[Event]:
        """The events that are new in any of them."""
        for folder in folders(self._logs, self._state_root):
            yield from self._each.setdefault(folder, Follower(folder)).news()


def startup_folder(logs: Path) -> Path:
    """The log folder of the session that the command line starts."""
    return logs / FOLDER / "startup"


def folders(logs: Path, state_root: Path) -> list[Path]:
    """Every log folder of one Intendant: branches and dashboard sessions get their own."""
    return [startup_folder(logs), *sorted((state_root / "logs").glob("*/"))]


def ledgers(logs: Path, state_root: Path) -> list[Path]:
    """The ledgers written so far."""
    return [path for each in folders(logs, state_root) if (path := each / ledger.NAME).exists()]


def gather(logs: Path, state_root: Path) -> None:
    """Leave in `logs` each session's log, one ledger and one folder of rewind records."""
    _merge(ledgers(logs, state_root), logs / ledger.NAME)
    for folder in folders(logs, state_root):
        if (folder / REWINDS).is_dir():
            trees.copy(folder / REWINDS, logs / REWINDS)
            trees.remove(folder / REWINDS)  # each record comes with a whole rollout
        if folder != startup_folder(logs):
            trees.copy(folder, logs / FOLDER / folder.name)


def _merge(sources: list[Path], target: Path) -> None:
    """Join ledgers by group. If one is unreadable so is the result, which then reads UNKNOWN."""
    for source in sources:
        try:
            ledger.read(source)
        except ledger.UnreadableError:
            sources = [source]
            break
    if len(sources) == 1:
        shutil.copyfile(sources[0], target)
    elif sources:
        oldest_first = sorted(sources, key=lambda source: source.stat().st_mtime_ns)
        found = [files.read_json(source) for source in oldest_first]
        groups = {g["group_id"]: g for each in found for g in each["groups"]}
        extras = {g["group_id"]: g for each in found for g in dig(each, "ext", "groups") or []}
        files.write_json(
            target, {"groups": [*groups.values()], "ext": {"groups": [*extras.values()]}}
        )
