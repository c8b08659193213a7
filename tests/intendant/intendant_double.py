"""Build the stand-ins for Intendant and its Codex fork, and assignments that use them."""

import functools
import json
import shlex
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from assay import launch, sandbox, scratch
from assay.agents.base import Assignment
from assay.codex.endpoint import Endpoint
from assay.config import Settings
from assay.rehearsal import MODEL
from assay.worksite import Site


def programs(folder, version, **quirks):
    """Write both executables. The fork is stock Codex that never compacts or defers a tool."""
    folder.mkdir(parents=True, exist_ok=True)
    intendant, fork, catalog = folder / "intendant", folder / "fork", folder / "catalog.json"
    intendant.write_text(f"#!{sys.executable}\n")
    with zipfile.ZipFile(intendant, "a") as archive:
        for source in (Path(__file__).parent / "double").glob("*.py"):
            archive.write(source, source.name)
        archive.writestr("quirks.json", json.dumps({"version": version, **quirks}))
    catalog.write_text(_catalog())
    options = ["-c", f'model_catalog_json="{catalog}"', "-c", "model_context_window=100000000"]
    fork.write_text(
        f'#!/bin/sh\nexec {shlex.quote(str(sandbox.CODEX))} "$@" {shlex.join(options)}\n'
    )
    for program in (intendant, fork):
        program.chmod(0o755)
    return {"intendant": intendant, "managed-codex": fork}


@functools.cache
def _catalog():
    with scratch.folder("catalog") as home:
        argv, env = [sandbox.CODEX, "debug", "models", "--bundled"], {"CODEX_HOME": str(home)}
        models = json.loads(subprocess.check_output(argv, env=env))["models"]
    edits = {"context_window": 10**8, "max_context_window": 10**8, "supports_search_tool": False}
    return json.dumps({"models": [model | edits for model in models if model["slug"] == MODEL]})


@contextmanager
def assignment(programs, server, *, env_key=None, hidden=(), **fields):
    """An assignment as the workflow makes them, in a new git repository unless `git` is false."""
    with scratch.folder("double") as root:
        site = Site(root)
        site.create()
        env = launch.environment(site, [env_key])
        if fields.pop("git", True):
            setup = "git init -q && git commit -q --allow-empty -m start"
            subprocess.run(setup, shell=True, cwd=site.workspace, env=env, check=True)
        defaults = {
            "prompt": "Do the task.",
            "endpoint": Endpoint(MODEL, server.base_url, env_key),
            "policy": launch.policy(site, Settings(), hidden),
            "timeout_s": 300,
        }
        folders = site.workspace, site.logs, site.codex_home, root
        names = "workspace", "logs", "codex_home", "scratch"
        places = dict(zip(names, folders, strict=True))
        yield Assignment(programs=programs, env=env, **places, **defaults | fields)


def still_running(assignment):
    """The processes that were started with this assignment's CODEX_HOME."""
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("CODEX_HOME") == str(assignment.codex_home)
    ]
