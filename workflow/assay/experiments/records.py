"""The records in a trial's folder, results/polyglot/ARM/N/. None always means UNKNOWN."""

from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, RootModel

from assay.programs import Program
from assay.results.record import Record
from assay.sessions.outcome import Cause, Outcome
from assay.tasks.score import Score

UNSEEN_AT_A_BREAK = "Tokens and cost leave out any response that a break cut off."
REHEARSAL_NOTICE = (
    "A rehearsal runs a scripted model: it proves the machinery and says nothing about any model."
)
PARENT = "parent"  # the tree that the session starts in; any other is a branch's worktree


class SessionRecord(Record):
    """How an agent's session ended, and where the store keeps it."""

    file_name: ClassVar[str] = "session.json"

    arm: str
    trial: int
    agent: str
    model: str | None  # None: a command that names none
    rehearsal: bool
    outcome: Outcome
    detail: str = ""
    notes: list[str] = []
    # Relative to the working folder. It holds workspace/, worktrees/NAME/, rollouts/ and logs/.
    path: Path | None = None
    key: str | None = None
    attempts: int = 1
    started_at: float | None = None  # seconds since the epoch
    elapsed_s: float | None = None
    timeout_s: float | None = None
    max_tokens: int | None = None
    sandboxed: bool | None = None
    programs: dict[str, Program] = {}
    task: str | None = None  # its name in the experiment
    cause: Cause | None = None
    resumes: int = 0
    breaks: list[tuple[float, float]] = []  # waits and pauses, which are not the agent's time
    earlier_usage: dict[str, int] | None = None  # of attempts that this one did not resume
    offers_fission: bool = True
    assay_version: str | None = None  # that ran the session; None for 0.1.0, which did not say
    agent_version: str | None = None
    supervisor_digest: str | None = None  # of the tools and messages that it gave the model
    image: str | None = None  # the id of the one that its container ran


class BranchScores(RootModel[dict[str, Score]]):
    """branch_scores.json: the score of each branch's worktree, by name."""

    model_config = ConfigDict(defer_build=True)
    file_name: ClassVar[str] = "branch_scores.json"


class Point(BaseModel):
    """The total of one snapshot."""

    model_config = ConfigDict(defer_build=True)

    seconds: float  # since the timeline's origin
    tree: str = PARENT
    total: float | None  # None if grading was blocked


class Timeline(Record):
    """A trial's score over time."""

    file_name: ClassVar[str] = "timeline.json"

    rehearsal: bool
    points: list[Point] = []
    passing_total: float | None = None
    time_to_pass_s: float | None = None  # None if it was never reached
    origin: str = "first tool call"  # or "session start", for an agent that leaves no rollout
    origin_at: float | None = None  # seconds since the epoch
    notes: list[str] = []


class Usage(Record):
    """What a session used, counted once across all of its threads."""

    file_name: ClassVar[str] = "usage.json"

    rehearsal: bool | None = None
    input_tokens: int | None = None  # includes the cached ones
    cached_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None  # also part of the input
    output_tokens: int | None = None
    total_tokens: int | None = None
    tool_calls: int | None = None
    compactions: int | None = None
    subagents: int | None = None
    instructions_delivered: bool | None = None  # None also if the arm has no instructions
    lower_bound: bool | None = None  # more was used than the token counts say
    unmetered_requests: int | None = None
    notes: list[str] = []
