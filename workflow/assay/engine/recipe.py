"""Whether an output still follows from what made it, judged from the results folder alone.

Snakemake's own record of params is lost with .snakemake/, and an old result would then stand.
"""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

from assay.system import files, layout, trees
from assay.system.files import StrPath
from assay.system.status import Problem

# Newer than every output, so a job that has it as an input runs. It is a folder because
# Snakemake overlooks a newer file whose content is unchanged.
NOW = ".snakemake/assay/now"
RECIPES = layout.RESULTS / ".recipes"


class Unsettled(Exception):
    """Ends a job whose outputs stand, but which the next run is to try again."""

    def __init__(self, problem: Problem | None = None) -> None:
        self.problem = problem


@cache
def code_version() -> str:
    """Changes with any upgrade of assay."""
    return files.digest_tree(layout.PACKAGE, {*trees.NOT_SOURCE, "bundle"})


@cache
def version() -> str:
    """The release's number and the code's digest, as in 0.1.0+1a2b3c4d."""
    return f"{metadata.version('assay')}+{code_version()[:8]}"


@dataclass(frozen=True)
class Recipe:
    """One job's output (or several), and all that it follows from."""

    output: StrPath | tuple[StrPath, ...]
    inputs: Callable[[], object]  # JSON, asked for when planning and again after the job
    version: str | None = field(default_factory=code_version)  # None: it outlives upgrades

    def trigger(self) -> list[str]:
        """An extra input for the rule, which reruns its job unless the output is current."""
        never_made = not (os.path.exists(self._note()) or os.path.exists(self._outputs()[0]))
        return [] if never_made or self.is_current() else [NOW]  # each input costs the planner

    def is_current(self) -> bool:
        try:
            return self._note().read_text() == self._digest()
        except OSError:
            return False

    def was_just_made(self) -> bool:
        """Whether this run wrote the output, sealed or not."""
        output = self._outputs()[0]
        return os.path.exists(output) and os.path.getmtime(output) >= os.path.getmtime(NOW)

    def seal(self) -> None:
        # Not atomic: a torn note matches nothing, which only means that the job runs again.
        RECIPES.mkdir(parents=True, exist_ok=True)
        self._note().write_text(self._digest())

    def _outputs(self) -> tuple[StrPath, ...]:
        return self.output if isinstance(self.output, tuple) else (self.output,)

    def _note(self) -> Path:
        return RECIPES / hashlib.sha256(os.fsencode(self._outputs()[0])).hexdigest()[:24]

    def _digest(self) -> str:
        made = map(files.digest_file, self._outputs())
        return files.digest_json([self.inputs(), *made, *filter(None, [self.version])])


def begin() -> None:
    os.makedirs(NOW, exist_ok=True)
    os.utime(NOW)
