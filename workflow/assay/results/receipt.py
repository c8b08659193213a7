"""Marker receipts: lsp-max's public format, sealed so that any edit shows.

A receipt is a flat JSON object of strings. Beside the public fields it holds `file:PATH`,
`program:NAME` and `fact:NAME` entries, and `seal`, a digest of all the rest. The seal is not a
signature: it shows a change, not who made the receipt.
"""

import functools
import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from assay.system import files as fs
from assay.system.status import Refused, Status

BOUNDARY = "-----BEGIN RECEIPT-----"
CHECKPOINT = "-----END RECEIPT-----"
MAX_BYTES = 64 * 2**20
_DIGESTED = ("breeds", "fitness", "ocel_path")
_SEALED_KEYS = ("seal", "file:", "program:", "fact:")


@dataclass(frozen=True)
class Verdict:
    """What validation found, and why."""

    status: Status
    reason: str

    @property
    def exit_code(self) -> int:
        """As the public validator exits: UNKNOWN is not a failure."""
        return 0 if self.status in (Status.ADMITTED, Status.UNKNOWN) else 1

    def __str__(self) -> str:
        return f"{self.status}: {self.reason}"


def marker(
    *, command: str, breeds: str, fitness: str, status: str, ocel_path: str = "none"
) -> dict[str, str]:
    """A receipt with the public fields only."""
    if status not in list(Status):
        raise Refused(f"{status!r} is not a bounded status. Use one of {', '.join(Status)}.")
    return {
        "boundary": BOUNDARY,
        "checkpoint": CHECKPOINT,
        "raw_command": command,
        "digest": _public_digest(breeds, fitness, ocel_path),
        "digest_algorithm": "sha256",
        "status": str(status),
        "breeds": breeds,
        "fitness": fitness,
        "evaluated_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "ocel_path": ocel_path,
    }


def write(
    path: str | Path,
    *,
    command: str,
    breeds: str,
    fitness: str | float,
    files: Iterable[str | Path],
    programs: Mapping[str, str] | None = None,
    facts: Mapping[str, object] | None = None,
    status: Status = Status.CANDIDATE,
    ocel_path: str = "none",
) -> None:
    """Write a receipt that binds `files`, `programs` (name to digest) and `facts`."""
    path = Path(path)
    fields = marker(
        command=command, breeds=breeds, fitness=str(fitness), status=status, ocel_path=ocel_path
    )
    for name, fact in (facts or {}).items():
        fields[f"fact:{name}"] = fact if isinstance(fact, str) else json.dumps(fact)
    for name, digest in (programs or {}).items():
        fields[f"program:{name}"] = digest
    top = path.parent.resolve()
    place = functools.cache(lambda folder: os.path.relpath(os.path.realpath(folder), top))
    for file in files:
        folder, name = os.path.split(file)
        relative = os.path.normpath(os.path.join(place(folder), name))
        fields[f"file:{relative}"] = fs.digest_file(file)
    fs.write_json(path, fields | {"seal": fs.digest_json(fields)})


def entries(fields: Mapping[str, object], kind: str) -> dict[str, str]:
    """A receipt's entries of one kind (file, program or fact), by name."""
    prefix = f"{kind}:"
    return {k.removeprefix(prefix): str(v) for k, v in fields.items() if k.startswith(prefix)}


def validate(path: str | Path) -> Verdict:
    """Judge a receipt, recomputing every digest that it holds the material for."""
    path = Path(path)
    if not path.is_file():
        return Verdict(Status.UNKNOWN, f"there is no receipt at {path}.")
    if path.stat().st_size > MAX_BYTES:
        return Verdict(Status.REFUSED, f"{path} is over the {MAX_BYTES >> 20} MiB of a receipt.")
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        return Verdict(Status.UNKNOWN, f"{path} cannot be read as JSON ({error}).")
    if isinstance(fields, dict) and any(key.startswith(_SEALED_KEYS) for key in fields):
        return _validate_sealed(fields, path)
    if not isinstance(fields, dict) or "boundary" not in fields:
        return Verdict(Status.UNKNOWN, f"{path} has no boundary, so it is not a marker receipt.")
    return _public_fault(fields, path) or Verdict(
        Status.ADMITTED, f"{path} is well formed and binds no files; digest freshness UNKNOWN."
    )


def require_valid(path: str | Path) -> Verdict:
    """The verdict on a receipt that must be ADMITTED; anything else is refused."""
    verdict = validate(path)
    if verdict.status is not Status.ADMITTED:
        raise Refused(verdict.reason)
    return verdict


def _validate_sealed(fields: dict[str, object], path: Path) -> Verdict:
    if fields.pop("seal", None) != fs.digest_json(fields):
        return Verdict(
            Status.REFUSED,
            f"{path} was edited: its fields do not match its seal. Delete it and run again.",
        )
    if fault := _public_fault(fields, path):
        return fault
    bound = entries(fields, "file")
    for name, digest in bound.items():
        file = path.parent / name
        if not file.is_file() or fs.digest_file(file) != digest:
            what = "has changed" if file.is_file() else "has gone missing"
            return Verdict(
                Status.REFUSED,
                f"{os.path.normpath(file)} {what} since {path} was written. "
                "Restore it, or delete the receipt and run again.",
            )
    return Verdict(
        Status.ADMITTED,
        f"{path} ({fields['status']}) matches its seal and {len(bound)} bound file(s); "
        "digest freshness UNKNOWN, as the command was not run again.",
    )


def _public_fault(fields: Mapping[str, object], path: Path) -> Verdict | None:
    if (fields.get("boundary"), fields.get("checkpoint")) != (BOUNDARY, CHECKPOINT):
        return Verdict(Status.REFUSED, f"{path} has a wrong boundary or checkpoint marker.")
    digest = fields.get("digest")
    if not (isinstance(digest, str) and re.fullmatch("[0-9a-f]{64}", digest)):
        return Verdict(Status.REFUSED, f"the digest in {path} is not 64 lower-case hex digits.")
    if fields.get("status") not in list(Status):
        return Verdict(Status.REFUSED, f"the status in {path} is not one of {', '.join(Status)}.")
    digested = [str(fields[key]) for key in _DIGESTED if key in fields]
    if len(digested) == len(_DIGESTED) and digest != _public_digest(*digested):
        return Verdict(
            Status.REFUSED,
            f"{path} was edited: its digest is not that of its breeds, fitness and ocel_path.",
        )
    if missing := [key for key in ("digest_algorithm", "raw_command") if not fields.get(key)]:
        return Verdict(Status.PARTIAL, f"{path} has no {' or '.join(missing)}.")
    return None


def _public_digest(*parts: str) -> str:
    return hashlib.sha256("|".join(parts).encode(errors="surrogatepass")).hexdigest()
