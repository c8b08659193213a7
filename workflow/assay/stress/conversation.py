"""What a lane asks of the program that it drives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from assay.agents.base import Assignment, Ending


@dataclass(frozen=True)
class Conversation:
    """The assignment's prompt and then each follow-up, sent once the turn before it has ended."""

    assignment: Assignment
    follow_ups: tuple[str, ...]
    window: int
    codex_config: Mapping[str, object]
    turn_timeout_s: float
    port: int = 0  # Intendant's dashboard; 0 takes a free one


Driver = Callable[[Conversation], Ending]
"""Holds the conversation. It judges nothing: the checks read what it leaves on disk."""
