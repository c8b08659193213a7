"""Whether a session is over. Intendant never exits, and is often quiet between rounds."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from assay.agents.codex.rollout import Summary
from assay.agents.intendant.logs import ABNORMAL_ENDINGS, Event
from assay.transcript import ledger

_REFUSED_REWIND = re.compile(r"(?:^|rewind (?:also )?failed: .*?)(thread rollback failed: .{,160})")
_TELLS_OF_REWINDS = ("warn", "codex_thread_action_result")  # in a log, and on the dashboard


class Progress:
    """What Intendant has said about its sessions, read against Codex's rollouts."""

    def __init__(self) -> None:
        self._threads: dict[str | None, str] = {}  # by Intendant's own id for the session
        self._done: set[str | None] = set()
        self._endings: list[Event] = []
        self.refused_rewind: str | None = None

    def note(self, events: Iterable[Event]) -> None:
        """Take in events of any session. `round_complete` also comes between recoveries."""
        for event in events:
            if event.name == "session_identity" and event.session_id and event.backend_session_id:
                self._threads[event.session_id] = event.backend_session_id
            elif event.name == "done_signal":
                self._done.add(event.session_id)
            elif event.name in ABNORMAL_ENDINGS:
                self._endings.append(event)
            elif event.name in _TELLS_OF_REWINDS and (
                said := _REFUSED_REWIND.search(event.message)
            ):
                self.refused_rewind = said[1]

    def thread_of(self, session: str | None) -> str | None:
        """Intendant calls a session now by an id of its own, now by its Codex thread."""
        return self._threads.get(session, session)

    def cut_short(self) -> list[Event]:
        """The endings of sessions that had not said that they were done."""
        done = set(map(self.thread_of, self._done))
        return [each for each in self._endings if self.thread_of(each.session_id) not in done]

    def failure(self, spent: Summary) -> str | None:
        """Why the parent ended abnormally, if it did. A branch's ending is not the session's."""
        if self._parent_done(spent):
            return None
        for event in self._endings:
            if (
                not spent.threads
                or not event.session_id
                or self._is_parent(event.session_id, spent)
            ):
                return f"Intendant reported {event.name}: {event.reason or 'no reason given'}"
        return None

    def idle(self, spent: Summary, ledgers: Iterable[Path]) -> bool:
        """Whether the parent is done and every branch and sub-agent has come to rest."""
        if not self._parent_done(spent):
            return False
        # A native sub-agent's group is a snapshot of one call, so its rollout must decide.
        busy = {thread.id for thread in spent.threads if thread.busy}
        for path in ledgers:
            with suppress(ledger.UnreadableError):  # then the rollouts alone decide
                groups = [group for group in ledger.read(path).groups if group.is_fission]
                branches = [branch for group in groups for branch in group.branches]
                if not all(branch.terminal for branch in branches):
                    return False
                busy -= {branch.session_id for branch in branches}
        return not busy

    def _parent_done(self, spent: Summary) -> bool:
        signalled = any(self._is_parent(session, spent) for session in self._done)
        return signalled and not spent.threads[0].busy

    def _is_parent(self, session: str | None, spent: Summary) -> bool:
        return bool(spent.threads) and self.thread_of(session) == spent.threads[0].id
