"""Read and copy a folder that someone else controls, never following a link out of it.

`scan` and `clone` take a tree exactly as it is. `walk` and `copy` take its source files only.
"""

import hashlib
import os
import shutil
import stat
import subprocess
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader, FileIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

NOT_SOURCE = frozenset({".git", ".intendant", ".snakemake", "__pycache__", ".DS_Store"})
FOLDER, FILE, LINK, FIFO, SOCKET, DEVICE = "folder", "file", "link", "fifo", "socket", "device"
KINDS = {
    stat.S_IFDIR: FOLDER,
    stat.S_IFREG: FILE,
    stat.S_IFLNK: LINK,
    stat.S_IFIFO: FIFO,
    stat.S_IFSOCK: SOCKET,
}


class Node(NamedTuple):
    """What it takes to make an entry again, but for a file's bytes."""

    name: str
    kind: str
    mode: int
    mtime_ns: int | None = None
    size: int = 0
    link: str | None = None  # a link's target, or the first name of a file that has several
    digest: str | None = None


@dataclass(slots=True)
class Entry:
    """Something in a tree. A file can be opened only until the walk moves on."""

    name: str  # relative to the root
    info: os.stat_result
    link: str | None
    folder_fd: int
    twin: str | None = None  # an earlier name of the same file

    @property
    def kind(self) -> str:
        return KINDS.get(stat.S_IFMT(self.info.st_mode), DEVICE)

    def node(self, digest: str | None = None) -> Node:
        kind, info = self.kind, self.info
        size = info.st_size if kind == FILE else 0
        mode = stat.S_IMODE(info.st_mode)
        return Node(self.name, kind, mode, info.st_mtime_ns, size, self.link or self.twin, digest)

    @property
    def executable(self) -> bool:
        return self.link is None and bool(self.info.st_mode & stat.S_IXUSR)

    def open(self) -> BufferedReader:
        return BufferedReader(FileIO(self._descriptor()))

    def read(self) -> bytes:
        """A small file's bytes, without a file object, which would cost more than they do."""
        fd = self._descriptor()
        try:
            return os.read(fd, self.info.st_size)
        finally:
            os.close(fd)

    def _descriptor(self) -> int:
        # The flags hold even if the file has become a link or a FIFO since it was listed.
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        return os.open(self.name.rpartition("/")[2], flags, dir_fd=self.folder_fd)

    def digest(self) -> str:
        if self.link is not None:
            return f"link:{self.link}"
        if self.kind != FILE:
            return self.kind
        with self.open() as handle:
            return digest(handle)


def digest(handle: BinaryIO) -> str:
    """SHA-256. hashlib.file_digest would clear a 256 KB buffer for each small file."""
    state = hashlib.sha256()
    while chunk := handle.read(2**16):
        state.update(chunk)
    return state.hexdigest()


def scan(
    root: Path,
    skip: Collection[str] = (),
    prune: Callable[[Entry], bool] | None = None,
    *,
    force: bool = False,
) -> Iterator[Entry]:
    """Yield everything below `root` in name order, each folder before what it holds.

    `skip` leaves out names at any depth, and `prune` an entry with all below it. What cannot be
    read raises OSError. `force` lends the owner the access that it lacks, and then takes it back.
    """
    first_names: dict[tuple[int, int], str] = {}
    # A stack, because a tree can be deeper than Python's recursion limit.
    levels = [_list(None, _unlinked(root), "", skip, force)]
    try:
        while levels:
            if (found := next(levels[-1], None)) is None:
                levels.pop()
                continue
            fd, base, name, info = found
            link = os.readlink(base, dir_fd=fd) if stat.S_ISLNK(info.st_mode) else None
            identity = info.st_dev, info.st_ino
            entry = Entry(name, info, link, fd, first_names.get(identity))
            if prune and prune(entry):
                continue
            if not stat.S_ISREG(info.st_mode):
                yield entry
                if stat.S_ISDIR(info.st_mode):
                    levels.append(_list(fd, base, f"{name}/", skip, force))
                continue
            if info.st_nlink > 1:
                first_names.setdefault(identity, name)
            if force and not info.st_mode & stat.S_IRUSR:
                with _granted(fd, base, 0o400):
                    yield entry
            else:
                yield entry
    finally:
        for level in reversed(levels):
            level.close()


def _unlinked(root: Path) -> str:
    """The root alone may be a link. Resolving any other path would look at each of its parts."""
    return os.path.realpath(root) if os.path.islink(root) else os.fspath(root)


def _list(
    parent_fd: int | None, folder: str, prefix: str, skip: Collection[str], force: bool
) -> Generator[tuple[int, str, str, os.stat_result], None, None]:
    with ExitStack() as stack:
        if force:
            stack.enter_context(_granted(parent_fd, folder, 0o500))
        fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent_fd)
        stack.callback(os.close, fd)
        for base in sorted(name for name in os.listdir(fd) if name not in skip):
            try:
                info = os.lstat(base, dir_fd=fd)
            except FileNotFoundError:
                continue  # gone since it was listed
            yield fd, base, prefix + base, info


@contextmanager
def _granted(folder_fd: int | None, name: str, access: int) -> Iterator[None]:
    mode = stat.S_IMODE(os.lstat(name, dir_fd=folder_fd).st_mode)
    if lacking := access & ~mode:
        os.chmod(name, mode | access, dir_fd=folder_fd)
    try:
        yield
    finally:
        if lacking:
            os.chmod(name, mode, dir_fd=folder_fd)


def build(target: Path, nodes: Iterable[Node], fill: Callable[[Node, BinaryIO], object]) -> None:
    """Make `nodes`, given parents first, in place of anything of the same name in `target`."""
    target.mkdir(parents=True, exist_ok=True)
    top, folders, made = f"{target}/", [], set()
    for node in nodes:
        path = top + node.name
        twin = top + node.link if node.link and node.link in made else None
        try:
            _make(node, path, twin, fill)
        except FileExistsError:
            if node.kind != FOLDER or not stat.S_ISDIR(os.lstat(path).st_mode):
                _clear(path)
                _make(node, path, twin, fill)
            else:
                os.chmod(path, 0o700)
        if node.kind == FOLDER:
            folders.append(node)
            continue
        if node.kind == FILE:
            made.add(node.name)
        _stamp(node, path)
    for node in reversed(folders):  # last, as a folder may be read-only and its time moves
        _stamp(node, top + node.name)


def _make(
    node: Node, path: str, twin: str | None, fill: Callable[[Node, BinaryIO], object]
) -> None:
    if node.kind == FOLDER:
        os.mkdir(path)
    elif node.kind == LINK:
        os.symlink(node.link or "", path)
    elif node.kind == FIFO:
        os.mkfifo(path)
    elif node.kind != FILE:
        os.mknod(path, stat.S_IFSOCK if node.kind == SOCKET else stat.S_IFCHR)
    elif twin:
        os.link(twin, path)
    else:
        with open(path, "xb") as writer:
            fill(node, writer)


def _clear(path: str) -> None:
    if stat.S_ISDIR(os.lstat(path).st_mode):
        remove(Path(path))
    else:
        os.unlink(path)


def _stamp(node: Node, path: str) -> None:
    if node.kind != LINK:
        os.chmod(path, node.mode)
    if node.mtime_ns is not None:
        os.utime(path, ns=(node.mtime_ns, node.mtime_ns), follow_symlinks=False)


def clone(source: Path, target: Path, skip: Collection[str] = ()) -> None:
    """Copy a tree over `target` with its modes, times, empty folders and links of every kind."""
    current: Entry

    def nodes() -> Iterator[Node]:
        nonlocal current
        for current in scan(source, skip):
            yield current.node()

    def fill(_: Node, writer: BinaryIO) -> None:
        with current.open() as reader:
            shutil.copyfileobj(reader, writer)

    build(target, nodes(), fill)


def relink(link: Path, target: Path) -> None:
    """Point a link elsewhere, even in a read-only folder."""
    with _granted(None, str(link.parent), 0o300):
        link.unlink()
        link.symlink_to(target)


def is_cache(folder: Entry) -> bool:
    """Whether this is a folder of build products, such as Cargo's target/."""
    return stat.S_ISDIR(folder.info.st_mode) and (
        (base := folder.name.rpartition("/")[2]) == "__pycache__"
        or has(folder, "CACHEDIR.TAG")
        or (base == "target" and has(folder, "../Cargo.toml"))
    )


def has(folder: Entry, name: str) -> bool:
    path = f"{os.path.basename(folder.name)}/{name}"
    return os.access(path, os.F_OK, dir_fd=folder.folder_fd)


def walk(root: Path, skip: Collection[str] = NOT_SOURCE) -> Iterator[Entry]:
    """Yield files and links in name order, leaving out build caches such as Cargo's target/."""
    if not root.is_dir():
        return
    top = _unlinked(root.absolute())
    for folder, folders, files, fd in os.fwalk(top):
        if folder != top and _is_cache(folder, files):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name not in skip)
        for name in sorted(folders + [name for name in files if name not in skip]):
            try:
                info = os.stat(name, dir_fd=fd, follow_symlinks=False)
                link = os.readlink(name, dir_fd=fd) if stat.S_ISLNK(info.st_mode) else None
            except OSError:
                continue  # gone since it was listed
            if link is not None or stat.S_ISREG(info.st_mode):
                yield Entry(os.path.join(folder, name)[len(top) + 1 :], info, link, fd)


def _is_cache(folder: str, files: list[str]) -> bool:
    if "CACHEDIR.TAG" in files:
        return True
    parent, name = os.path.split(folder)
    return name == "target" and os.path.exists(os.path.join(parent, "Cargo.toml"))


def leads_out(root: Path, entry: Entry) -> bool:
    """Whether a link would reach outside the tree, here or in a copy of it."""
    if entry.link is None:
        return False
    literal = os.path.normpath(os.path.join(os.path.dirname(entry.name), entry.link))
    if os.path.isabs(literal) or literal.split(os.sep)[0] == "..":
        return True
    return not Path(os.path.realpath(root / entry.name)).is_relative_to(root.resolve())


def copy(source: Path, target: Path) -> None:
    """Copy what `walk` yields over `target`, but for links that lead out."""
    target.mkdir(parents=True, exist_ok=True)
    for entry in walk(source):
        if leads_out(source, entry):
            continue
        path = target / entry.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if entry.link is not None:
            path.symlink_to(entry.link)
            continue
        with entry.open() as reader, path.open("wb") as writer:
            shutil.copyfileobj(reader, writer)
        path.chmod(0o755 if entry.executable else 0o644)


def unlock(root: Path) -> None:
    """Give the owner back the access that a finished process took away."""
    with suppress(OSError):
        root.chmod(0o700)
    for folder, folders, files in os.walk(root):
        for name in folders + files:
            path = os.path.join(folder, name)
            needed = 0o700 if name in folders else 0o400
            with suppress(OSError):
                mode = os.lstat(path).st_mode
                if not stat.S_ISLNK(mode) and mode & needed != needed:
                    os.chmod(path, mode | needed)


def remove(root: Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(root, ignore_errors=True)
    if root.is_dir() and not root.is_symlink():  # it is locked, or too deep for Python
        script = 'chmod -R u+rwx "$0"; rm -rf "$0"'
        subprocess.run(["sh", "-c", script, root.absolute()], capture_output=True)
