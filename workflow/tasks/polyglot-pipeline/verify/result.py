"""What the grader reports of a component."""

from dataclasses import asdict, dataclass

SHOWN = 400


@dataclass(frozen=True)
class Failure:
    """A broken rule, with as little of the case as shows it."""

    rule: str
    input: str
    expected: str
    actual: str

    @classmethod
    def short(cls, rule: str, given: str, expected: str, actual: str) -> "Failure":
        """Make a failure whose texts are cut to a readable length, and can be saved as UTF-8."""
        return cls(rule, _cut(given), _cut(expected), _cut(actual))


@dataclass(frozen=True)
class Result:
    """How many of a component's rules hold."""

    passed: int
    total: int
    failed: list[Failure]
    runs: bool = True
    """False if it does not build, or fails outright on the plainest input."""

    @property
    def score(self) -> float:
        return round(self.passed / self.total, 4)

    def details(self) -> dict[str, object]:
        """The entry in the score's `details`. Rules neither passed nor failed were not tried."""
        return {
            "passed": self.passed,
            "total": self.total,
            "not_tried": self.total - self.passed - len(self.failed),
            "failed": [asdict(failure) for failure in self.failed],
        }


def _cut(text: str) -> str:
    short = text if len(text) <= SHOWN else text[: SHOWN - 3] + "..."
    return short.encode(errors="backslashreplace").decode()
