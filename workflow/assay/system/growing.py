"""Following a file that another process appends to."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass
class GrowingFile:
    path: Path
    offset: int = 0

    def new_lines(self) -> Iterator[bytes]:
        """The whole lines that it has gained, without their line feeds."""
        with self.path.open("rb") as stream:
            stream.seek(self.offset)
            for line in stream:
                if not line.endswith(b"\n"):
                    return  # its rest may have come by now, and would be read as a line of its own
                self.offset += len(line)
                yield line[:-1]
