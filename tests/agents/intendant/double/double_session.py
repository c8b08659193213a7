"""One session of the double: rounds, pressure and recovery. It can rewind once."""

import asyncio
import json
import os
import shutil
import tomllib
import uuid
from pathlib import Path

from double_codex import Codex, CodexError
from double_fission import Fission, now

ADVICE = "Use fission_spawn for separable work, and prune after noisy output."
KICKSTART = "<managed_context_recovery>Rewind before anything else.</managed_context_recovery>"
NO_ROLLBACK = "thread rollback failed: unknown variant"
PREAMBLE = ("model.", "permissions.", "environments.", "collaboration_mode.", "generic.")
PREAMBLE += ("additional_tools",)
PROFILES = {
    "read-only": ":read-only",
    "workspace-write": ":workspace",
    "danger-full-access": ":danger-full-access",
}
MANAGED = {
    "features.plugins": False,
    "model_auto_compact_token_limit": 2**63 - 1,
    "model_auto_compact_token_limit_scope": "body_after_prefix",
    "mcp_servers.intendant.tool_timeout_sec": 600,
}


class Session:
    def __init__(self, gateway, log_dir, root, thread):
        self.gateway, self.quirks, self.emit = gateway, gateway.quirks, gateway.emit
        self.log_dir, self.root, self.thread = log_dir, root, thread
        self.id, self.codex = log_dir.name, Codex(self.notice)
        self.managed = gateway.codex.get("managed_context") == "managed"
        self.inbox, self.approved = asyncio.Queue(), asyncio.Event()
        self.fission = Fission(self)
        self.rollout = self.cut = None
        self.on_end = lambda: None
        self.turns, self.used, self.overflowed = [], 0, False
        config = tomllib.loads(Path(os.environ["CODEX_HOME"], "config.toml").read_text())
        self.hard = config.get("model_context_window", 272_000)
        self.window = self.hard * 95 // 100

    def start(self, task):
        self.log_dir.mkdir(parents=True)
        meta = {"session_id": self.id, "project_root": str(self.root), "task": task}
        (self.log_dir / "session_meta.json").write_text(json.dumps(meta))
        self.inbox.put_nowait(task)
        self.task = asyncio.create_task(self.run())

    async def run(self):
        await self.emit("session_started", session_id=self.thread or self.id)
        try:
            await self.open()
        except (CodexError, OSError) as error:
            # Under an id that the ledger does not know, so a branch stays `running` there.
            return await self.emit("session_ended", session_id=self.id, reason=f"error: {error}")
        try:
            while True:
                await self.work(await self.inbox.get())
        except CodexError as error:
            self.on_end()  # the ledger says `completed`
            await self.emit("loop_error", message=str(error))
            await self.emit("session_ended", session_id=self.thread, reason=str(error))

    async def open(self):
        config, port = self.gateway.codex, self.gateway.port
        url = f"http://localhost:{port}/mcp?session_id={self.id}&tool_profile=core"
        settings = {"mcp_servers.intendant.type": "http", "mcp_servers.intendant.url": url}
        settings |= MANAGED if self.managed else {}
        await self.codex.launch(config["command"], settings, self.gateway.codex_env())
        own = self.gateway.root / ".intendant/codex-managed-instructions.md"
        advice = "\n\n".join([ADVICE, *([own.read_text()] if own.exists() else [])])
        options = {
            "cwd": str(self.root),
            "model": config.get("model"),
            "sandbox": config.get("sandbox", "workspace-write"),
            "approvalPolicy": config.get("approval_policy", "on-request"),
            "developerInstructions": advice if self.managed else None,
        }
        if self.thread:
            await asyncio.sleep(self.quirks.get("pause_s", 0))
            started = await self.codex.ask("thread/resume", threadId=self.thread, **options)
            update = {"cwd": str(self.root), "permissions": PROFILES[options["sandbox"]]}
            await self.codex.ask("thread/settings/update", threadId=self.thread, **update)
        else:
            started = await self.codex.ask("thread/start", **options)
        self.thread, self.rollout = started["thread"]["id"], Path(started["thread"]["path"])
        identity = {"session_id": self.id, "source": "codex", "backend_session_id": self.thread}
        await self.emit("session_identity", **identity)
        if self.quirks.get("asks_approval"):
            await self.emit("approval_required", id=7, command="python3")
            await self.approved.wait()

    async def work(self, prompt):
        if self.full():  # the prompt is held, and replayed after the rewind
            recovered = await self.recover()
            await self.emit("done_signal", session_id=self.thread)
            if not recovered:
                return
            await asyncio.sleep(self.quirks.get("pause_s", 0))
        while await self.round(prompt) == "interrupted" or self.overflowed:
            prompt = None
            if not await self.recover():
                break
        if self.cut:
            await self.rewind()
        self.on_end()
        await self.emit("done_signal", session_id=self.thread)
        if self.full() and self.quirks.get("recovers_unasked"):
            await self.recover()

    async def round(self, text):
        self.overflowed = False
        self.turns.append(await self.codex.begin(self.thread, text))
        status = await self.codex.finish(self.turns[-1])
        await self.emit("round_complete", session_id=self.thread)
        return status

    def full(self):
        return self.managed and self.used >= self.window

    def notice(self, method, params):
        item = params.get("item") or {}
        if params.get("threadId") != self.thread:
            return
        if method == "error" and params["error"]["codexErrorInfo"] == "contextWindowExceeded":
            self.overflowed = self.managed
        if method == "thread/tokenUsage/updated" and not self.full():  # only a rewind ends that
            self.used = params["tokenUsage"]["last"]["totalTokens"]
        if method == "item/completed" and item["type"] == "collabAgentToolCall":
            self.fission.observe(item)
        if method == "item/completed" and item["type"] == "commandExecution" and self.full():
            self.codex.send("turn/interrupt", threadId=self.thread, turnId=params["turnId"])

    async def recover(self):
        for _ in range(2):
            await asyncio.sleep(self.quirks.get("pause_s", 0))
            await self.round(KICKSTART)
            if self.cut:
                return await self.rewind()
        if not self.quirks.get("fork"):
            self.gateway.log(self.log_dir, "warn", f"Its own rewind also failed: {NO_ROLLBACK}")
        raise CodexError("managed context recovery made no progress")

    def history(self):
        rows = map(json.loads, self.rollout.read_text().splitlines())
        for item in (row["payload"] for row in rows if row["type"] == "response_item"):
            about = item.get("internal_chat_message_metadata_passthrough") or {}
            kinds = [item["type"], *about.get("content_item_kinds", [])]
            if not any(kind.startswith(PREAMBLE) for kind in kinds):
                yield item

    async def rewind(self):
        """Only the fork has an anchored rollback. For its stand-in, revert and inject instead."""
        cut, self.cut, items = self.cut, None, list(self.history())
        if not self.quirks.get("fork"):
            result = {"action": "rewind_context", "success": False, "message": NO_ROLLBACK}
            await self.emit("codex_thread_action_result", **result)
            return self.gateway.log(self.log_dir, "warn", f"Context rewind failed: {NO_ROLLBACK}")
        kept = items[: [item.get("call_id") for item in items].index(cut["item_id"])]
        while kept[-1]["type"] == "reasoning":  # the service refuses it without its call
            kept.pop()
        folder, name = self.log_dir / "context_rewinds", f"rewind-{uuid.uuid4().hex}"
        folder.mkdir(exist_ok=True)
        shutil.copy(self.rollout, folder / f"{name}-source-rollout.jsonl")
        await self.codex.ask("thread/revert", threadId=self.thread, beforeTurnId=self.turns[0])
        record = {"record_id": name, "created_at": now(), "session_id": self.id, **cut}
        record |= {"thread_id": self.thread, "source_rollout_path": str(self.rollout)}
        record |= {key: [] for key in ("preserve", "discard", "artifacts", "next_steps")}
        record |= {"recovery_rollout_path": None} | self.quirks.get("record", {})
        (folder / f"{name}.json").write_text(json.dumps(record))
        await self.codex.tell(self.thread, cut["primer"], after=kept)
        self.used = 0
        result = {"action": "rewind_context", "success": True, "message": "", "record_id": name}
        await self.emit("codex_thread_action_result", **result)
        return True

    def tools(self):
        fission = self.fission
        managed = [self.list_rewind_anchors, self.rewind_context, fission.fission_spawn]
        managed += [fission.fission_control, fission.claim_fission_canonical]
        return {tool.__name__: tool for tool in [self.get_status, *managed * self.managed]}

    async def get_status(self):
        bands = {"critical": self.hard, "high": self.window, "watch": self.window * 85 // 100}
        status = next((band for band, floor in bands.items() if self.used >= floor), "ok")
        pressure = {"status": status, "used_tokens": self.used, "rewind_only": self.full()}
        return {"session_id": self.id, "context_pressure": pressure}

    async def list_rewind_anchors(self, limit=5):
        calls = [item for item in self.history() if item.get("name") == "exec_command"]
        anchors = [{"item_id": call["call_id"], "positions": ["before"]} for call in calls]
        return {"total": len(anchors), "anchors": anchors[:limit]}

    async def rewind_context(self, anchor, reason, primer):
        self.cut = {**anchor, "reason": reason, "primer": primer}
        return "The rewind is scheduled."
