"""Atomic writes and content digests."""

import functools
import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from assay.system import trees

StrPath = str | os.PathLike[str]


DRAFTS = ".*.????????.part"


@contextmanager
def replacing(path: StrPath, *, durable: bool = False) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` only if all went well."""
    with _drafting(path, durable) as draft:
        yield Path(draft)


@contextmanager
def _drafting(path: StrPath, durable: bool) -> Iterator[str]:
    # In plain strings: a trial writes twenty files, and pathlib would cost more than they do.
    folder, name = os.path.split(path)
    if folder and not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.part")
    try:
        yield draft
        if durable:
            with open(draft, "rb") as handle:
                os.fsync(handle.fileno())
        os.replace(draft, path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


def remove_drafts(drafts: Iterable[Path]) -> None:
    """Clear away what `replacing` was writing when its process was killed."""
    for draft in list(drafts):
        draft.unlink(missing_ok=True)


def write_text(path: StrPath, text: str, *, durable: bool = False) -> None:
    with _drafting(path, durable) as draft, open(draft, "wb") as handle:
        handle.write(text.encode(errors="backslashreplace"))


def write_json(path: StrPath, value: object, *, durable: bool = False) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    write_text(path, text + "\n", durable=durable)


def read_text(path: StrPath) -> str:
    """Read a file that a person saved: a byte-order mark and Windows line ends do not count."""
    return Path(path).read_text(encoding="utf-8-sig")


def read_json(path: StrPath) -> Any:
    with open(path, "rb", buffering=0) as handle:
        return json.load(handle)


def real(path: StrPath) -> Path:
    """Resolve a path that every trial asks for, and whose links stay as they are during a run."""
    return _real(os.fspath(path) if os.path.isabs(path) else os.path.join(os.getcwd(), path))


@functools.lru_cache(maxsize=1024)
def _real(absolute: str) -> Path:
    return Path(os.path.realpath(absolute))


def digest_file(path: StrPath) -> str:
    with open(path, "rb", buffering=0) as handle:
        return trees.digest(handle)


def digest_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def digest_tree(root: StrPath, skip: Collection[str] = trees.NOT_SOURCE) -> str:
    """Digest the names, contents and execute bits of the files that `trees.walk` yields."""
    return digest_json(
        {entry.name: [entry.digest(), entry.executable] for entry in trees.walk(Path(root), skip)}
    )
