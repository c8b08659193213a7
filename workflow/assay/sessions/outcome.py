"""How a session can end, and the one table that says whose failure it was and what follows."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self


class Outcome(StrEnum):
    FINISHED = "finished"
    TIMEOUT = "timeout"
    TOKEN_LIMIT = "token_limit"
    OWN_LIMIT = "own_limit"  # the agent stopped at a limit of its own, such as on turns
    CRASHED = "crashed"  # the agent did some work, then failed by its own fault
    BLOCKED = "blocked"  # the service, the machine or assay failed: no fault of the agent
    PAUSED = "paused"  # the run reached its budget
    INTERRUPTED = "interrupted"  # the run itself was stopped

    @property
    def graded(self) -> bool:
        return POLICY[self].graded

    @property
    def retried(self) -> bool:
        return POLICY[self].retried


class Handling(NamedTuple):
    graded: bool  # and so counted in means and rates
    retried: bool  # by the next run, which resumes the session if its agent can


POLICY = {
    Outcome.FINISHED: Handling(graded=True, retried=False),
    Outcome.TIMEOUT: Handling(graded=True, retried=False),
    Outcome.TOKEN_LIMIT: Handling(graded=True, retried=False),
    Outcome.OWN_LIMIT: Handling(graded=True, retried=False),
    Outcome.CRASHED: Handling(graded=True, retried=False),
    Outcome.BLOCKED: Handling(graded=False, retried=True),
    Outcome.PAUSED: Handling(graded=False, retried=True),
    Outcome.INTERRUPTED: Handling(graded=False, retried=True),
}


class Cause(StrEnum):
    """Why a session stopped short, as its evidence shows."""

    TIME_LIMIT = "time_limit"
    TOKEN_LIMIT = "token_limit"
    OWN_LIMIT = "own_limit"
    OVERFLOW = "overflow"  # its context
    CRASH = "crash"
    SERVICE = "service"  # a fault that may pass, so it is waited out
    SILENCE = "silence"  # the time ran out while the service owed an answer
    CREDENTIALS = "credentials"  # no further session starts on this key
    REJECTED = "rejected"  # the service refuses the request, and will again
    MACHINE = "machine"
    LAUNCH = "launch"
    ASSAY = "assay"
    BUDGET = "budget"


# The outcome once the agent has got to work, and before. Any other cause is never the agent's.
OUTCOMES = {
    Cause.TIME_LIMIT: (Outcome.TIMEOUT, Outcome.BLOCKED),
    Cause.TOKEN_LIMIT: (Outcome.TOKEN_LIMIT, Outcome.TOKEN_LIMIT),
    Cause.OWN_LIMIT: (Outcome.OWN_LIMIT, Outcome.OWN_LIMIT),
    Cause.OVERFLOW: (Outcome.CRASHED, Outcome.BLOCKED),
    Cause.CRASH: (Outcome.CRASHED, Outcome.BLOCKED),
    Cause.BUDGET: (Outcome.PAUSED, Outcome.PAUSED),
}


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    detail: str = ""  # the cause, in a line
    notes: tuple[str, ...] = ()  # caveats that a reader of the results must see
    facts: dict[str, Any] = field(default_factory=dict)  # JSON that is kept with the session
    cause: Cause | None = None
    retry_at: float | None = None  # when the service says to try again, in epoch seconds

    @classmethod
    def of(cls, record: dict[str, Any]) -> Self:
        """From the JSON of one."""
        outcome, notes = Outcome(record["outcome"]), tuple(record["notes"])
        cause = Cause(record["cause"]) if record.get("cause") else None
        return cls(outcome, record["detail"], notes, record["facts"], cause, record.get("retry_at"))


def judge(
    cause: Cause, detail: str, *, worked: bool = False, retry_at: float | None = None
) -> Ending:
    """The ending for a cause. `worked`: the model had answered, or the agent had changed a file."""
    after, before = OUTCOMES.get(cause, (Outcome.BLOCKED, Outcome.BLOCKED))
    return Ending(after if worked else before, detail, cause=cause, retry_at=retry_at)


def out_of_time(limit_s: float, *, worked: bool) -> Ending:
    doing = "still working" if worked else "no answer from the model"
    return judge(Cause.TIME_LIMIT, f"{doing} after {limit_s:g} s", worked=worked)
