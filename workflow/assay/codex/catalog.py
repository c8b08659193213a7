"""Codex's catalog of models, which fixes each model's window and tools."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from assay import files, process
from assay.codex.home import Home, override
from assay.status import Blocked


@dataclass(frozen=True)
class Catalog:
    """The entries bundled with one Codex binary."""

    home: Home
    models: tuple[dict[str, Any], ...]

    @classmethod
    def read(cls, home: Home) -> Self:
        """Ask the binary. This needs no network."""
        argv = [str(home.program), "debug", "models", "--bundled"]
        done = process.run(argv, cwd=home.path, env=home.env, timeout_s=120)
        try:
            return cls(home, tuple(json.loads(done.stdout)["models"]))
        except (ValueError, KeyError, TypeError) as error:
            raise Blocked(
                f"{home.program} did not list its models: {done.last_lines(1) or 'no output'}. "
                "Check programs.codex, or leave it empty for the pinned Codex."
            ) from error

    def context_window(self, model: str) -> int | None:
        """The model's window, if Codex knows it: by longest prefix, with or without `vendor/`."""
        name = model.rpartition("/")[2]
        matches = [entry for entry in self.models if name.startswith(entry["slug"])]
        if not matches:
            return None
        return int(max(matches, key=lambda entry: len(entry["slug"]))["context_window"])

    def edited(self, name: str, changes: Mapping[str, object]) -> list[str]:
        """Save a copy with every entry changed. Returns the arguments that make Codex load it."""
        path = self.home.path / f"{name}-catalog.json"
        models = [{**entry, **changes} for entry in self.models]
        files.write_text(path, json.dumps({"models": models}))
        return override("model_catalog_json", str(path))
