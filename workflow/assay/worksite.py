"""The private folder in which a session runs."""

from dataclasses import dataclass
from pathlib import Path

WORKTREES = Path(".intendant/worktrees/fission")


@dataclass(frozen=True)
class Site:
    root: Path

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def codex_home(self) -> Path:
        return self.root / "codex-home"

    @property
    def snapshots(self) -> Path:
        return self.root / "snapshots"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    def create(self) -> None:
        for path in (self.workspace, self.logs, self.codex_home, self.home, self.tmp):
            path.mkdir(exist_ok=True)

    def worktrees(self) -> list[Path]:
        """The branches' working copies. The agent could have put a link in the place of one."""
        found = sorted((self.workspace / WORKTREES).glob("*"))
        return [path for path in found if path.is_dir() and path.resolve() == path]
