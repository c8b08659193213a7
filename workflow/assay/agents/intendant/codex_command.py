"""The command that Intendant is given as its Codex: the user's, set up to work under it."""

import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from assay.agents.codex.catalog import Catalog
from assay.agents.codex.home import Home
from assay.agents.managed import differences
from assay.agents.protocol import Assignment
from assay.system import files
from assay.system.status import Blocked

STDERR = "codex.stderr"
RELAY = Path(__file__).with_name("relay.py")
TOOLS = (
    "get_status",
    "list_rewind_anchors",
    "inspect_rewind_anchor",
    "rewind_context",
    "rewind_backout",
    "fission_spawn",
    "fission_control",
    "claim_fission_canonical",
)
# Not in config.toml: Codex refuses these keys until Intendant has added the server's address.
SETTINGS: dict[str, object] = {
    # Nobody is there to approve a call. Intendant's other tools act outside Codex's sandbox.
    **{f"mcp_servers.intendant.tools.{tool}.approval_mode": "approve" for tool in TOOLS},
    # Or a busy machine starts the first turn without the tools.
    "mcp_servers.intendant.required": True,
    "mcp_servers.intendant.startup_timeout_sec": 120,
    # Intendant closes each connection unannounced, and a request that reuses one is lost.
    "mcp_servers.intendant.http_headers.Connection": "close",
    "thread_unload_delay_secs": 0,  # so that the relay's release of a branch takes effect at once
}
# Intendant's instructions name its tools as ones at hand, and it anchors rewinds on direct calls.
CATALOG_KEYS = ("supports_search_tool", "tool_mode", "base_instructions", "model_messages")


def path_for(assignment: Assignment) -> Path:
    """In a folder that the agent's commands cannot write."""
    return assignment.state / "codex-under-intendant"


def write(assignment: Assignment, home: Home) -> Path:
    """Write the command, and return its path."""
    path = path_for(assignment)
    options = [part for key, to in SETTINGS.items() for part in ("-c", f"{key}={json.dumps(to)}")]
    options += _tools_at_hand(home, assignment.endpoint.model)
    codex = shlex.quote(str(home.program))
    relay = shlex.join([sys.executable, "-I", "-S", str(RELAY)])
    stderr = shlex.quote(str(assignment.logs / STDERR))
    files.write_text(
        path,
        "#!/bin/sh\n"
        f'case " $* " in *" app-server "*) ;; *) exec {codex} "$@" ;; esac\n'
        f'exec {relay} {codex} "$@" {shlex.join(options)} 2>>{stderr}\n',
    )
    path.chmod(0o755)
    return path


def _tools_at_hand(home: Home, model: str) -> list[str]:
    """Arguments that keep Intendant's tools from being hidden behind a search or in a script."""
    with suppress(Blocked):  # a Codex too old to list its models hides nothing
        if (catalog := Catalog.read(home, model)).listed:
            changes = differences.catalog_changes(catalog.entry, "work")
            kept = {key: changes[key] for key in CATALOG_KEYS if key in changes}
            return catalog.edited("intendant", kept)
    return []
