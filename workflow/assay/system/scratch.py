"""Private work folders, away from the checkout and the results, swept up after a kill.

They are not under the temp directory, where Codex withholds apply_patch and where a reboot would
lose an interrupted session.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from assay.system import files, keeper, locks, process, trees
from assay.system.status import Blocked

KEEP = "keep"  # a link to the place that still wants this folder's contents
OWNER, WORK = "owner", "work"


def cache_root() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return files.real(os.path.join(cache, "assay"))


def root() -> Path:
    path = files.real(os.environ.get("ASSAY_SCRATCH") or cache_root() / "scratch")
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Blocked(
            f"cannot make the scratch folder {path}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that you can write to."
        ) from None
    return path


@contextmanager
def folder(label: str, at: Path | None = None) -> Iterator[Path]:
    """A new empty folder that is removed afterwards, unless `keep` was called on it.

    `at` asks for the path that an earlier folder had, and waits while someone else has it.
    """
    with ExitStack() as stack:
        while not (taken := _take(label, at, stack)):
            if process.stopping.wait(0.05):
                raise process.Interrupted
        box, owner = taken
        try:
            with _marked(owner):
                (box / WORK).mkdir()
                yield box / WORK
        finally:
            if not (box / KEEP).is_symlink():
                _remove(box)


@contextmanager
def _marked(owner: TextIO) -> Iterator[None]:
    """If we are killed in the block, whoever adopts the folder ends what we had started."""
    try:
        with suppress(OSError):  # a full disk must still be emptied
            os.pwrite(owner.fileno(), process.RUN_MARK.encode(), 0)
        yield
    finally:
        owner.truncate(0)  # we are alive, so our other children are not strays


def _take(label: str, at: Path | None, stack: ExitStack) -> tuple[Path, TextIO] | None:
    if at:
        with adopt(at) as abandoned:  # clears what a killed user of the path left
            pass
        if abandoned and at.parent.exists():
            raise Blocked(f"{at} still holds a session. Run again once that is stored.")
        at.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
    parent = at.parents[1] if at else root()
    with locks.held(parent / ".lock"):  # a sweep must not see the folder before it is owned
        box = at.parent if at else Path(tempfile.mkdtemp(prefix=f"{label}-", dir=parent))
        if at and not _made(box):
            return None
        owner = stack.enter_context(locks.held(box / OWNER))
    assert owner
    return box, owner


def _made(box: Path) -> bool:
    if (box / OWNER).exists():
        return False
    if box.is_dir() and any(box.iterdir()):
        raise Blocked(f"{box} is in the way. Move it, and run again.")
    box.mkdir(mode=0o700, exist_ok=True)
    return True


def keep(path: Path, wanted_by: Path) -> None:
    """Spare a folder for as long as `wanted_by` exists, or until it is released."""
    release(path)
    (path.parent / KEEP).symlink_to(wanted_by.absolute())


def release(path: Path) -> None:
    (path.parent / KEEP).unlink(missing_ok=True)


@contextmanager
def adopt(path: Path) -> Iterator[bool]:
    """Take over a folder if its owner has died, ending whatever that owner left running."""
    box = path.parent
    with ExitStack() as stack:
        owner = None
        if path.name == WORK and os.path.exists(box / OWNER):
            with locks.held(box.with_name(".lock")):
                if (box / OWNER).exists():
                    owner = stack.enter_context(locks.held(box / OWNER, wait=False))
        if not owner:
            yield False
            return
        if mark := owner.read():
            keeper.end_all(mark)
        with _marked(owner):
            yield True
        if not is_kept(path):
            _remove(box)


def _remove(box: Path) -> None:
    trees.remove(box / WORK)  # first, so that a sweep still knows the box if we are killed
    with suppress(OSError), locks.held(box.with_name(".lock")):
        trees.remove(box)


def folders() -> list[Path]:
    """Those of every run on this machine, dead or alive."""
    return [owner.with_name(WORK) for owner in root().glob(f"[!.]*-*/{OWNER}")]


def is_kept(path: Path) -> bool:
    return (path.parent / KEEP).exists()


def is_in_use(path: Path) -> bool:
    with locks.held(root() / ".lock"):
        if not (path.parent / OWNER).exists():
            return False
        with locks.held(path.parent / OWNER, wait=False) as ours:
            return not ours


def sweep() -> None:
    """Remove the folders of dead runs."""
    for path in folders():
        if not is_kept(path):
            with adopt(path):
                pass
