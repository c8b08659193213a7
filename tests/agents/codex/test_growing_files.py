"""Following a file whose writer finishes a line just after the reader has met the file's end."""

import io
import json

import pytest

from assay.agents.codex import rollout_rows
from assay.agents.codex.retries import RetryLog
from assay.agents.intendant.logs import Follower

RETRY = "1970-01-01T00:01:00Z WARN retrying sampling request (1/5 in {}s)... error=status: 429\n"


@pytest.fixture
def growing(tmp_path, monkeypatch):
    """Write `text` up to `cut`, and the rest as soon as a read has found nothing more."""
    path = tmp_path / "session.jsonl"
    path.touch()

    def write(text, cut):
        rest = [text[cut:]]

        class Raced(io.FileIO):
            def readinto(self, buffer):
                return super().readinto(buffer) or self.grow(0)

            def readall(self):
                return self.grow(super().readall())

            def grow(self, read):
                with open(path, "a") as writer:
                    writer.write(rest.pop() if rest else "")
                return read

        with open(path, "w") as writer:
            writer.write(text[:cut])
        monkeypatch.setattr(type(path), "open", lambda *_: io.BufferedReader(Raced(path)))

    return path, write


def test_no_rollout_row_is_lost_wherever_it_is_cut(growing):
    path, write = growing
    rows = [{"type": kind, "payload": {}} for kind in ("first", "second")]
    text = "".join(f"{json.dumps(row)}\n" for row in rows)
    for cut in range(len(text)):
        write(text, cut)
        seen = list(rollout_rows.rows_from(path, 0))
        seen += rollout_rows.rows_from(path, seen[-1][1] if seen else 0)
        assert [row for row, _ in seen] == rows, cut


def test_no_retry_is_lost_wherever_it_is_cut(growing):
    path, write = growing
    text = RETRY.format(7) + RETRY.format(9)
    for cut in range(1, len(text)):
        write("", 0)
        log = RetryLog(path)
        write(text, cut)
        assert [each.retry_at for each in log.new() + log.new()] == [67, 69], cut


def test_no_intendant_event_is_lost_wherever_it_is_cut(growing):
    path, write = growing
    text = '{"event": "first"}\n{"event": "second"}\n'
    for cut in range(len(text)):
        write(text, cut)
        follower = Follower(path.parent)
        assert [each.name for each in [*follower.news(), *follower.news()]] == ["first", "second"]
