"""What a script may answer: messages and tool calls, or a fault of the service."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from assay.rehearsal.request import Json, Request, Tool, count_tokens


@dataclass(frozen=True)
class Call:
    """A tool call. A short name is sent under the name that the request offers it by."""

    name: str
    arguments: Json = field(default_factory=dict)
    call_id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:24]}")


@dataclass(frozen=True)
class Reply:
    """One response. Items are assistant text, tool calls, or raw Responses items."""

    items: tuple[str | Call | Json, ...] = ()
    delay_s: float = 0.0
    http_status: int = 200
    drop_stream: bool = False


Script = Callable[[Request], Reply]


def say(text: str) -> Reply:
    """End the turn with a message."""
    return Reply((text,))


def call(name: str, /, **arguments: object) -> Reply:
    """Call one tool."""
    return Reply((Call(name, arguments),))


def shell(command: str, **options: object) -> Reply:
    """Run a command, without a login shell, and wait for it as long as Codex allows."""
    return call(
        "exec_command",
        **{"cmd": command, "login": False, "yield_time_ms": 30000} | options,
    )


def events(request: Request, reply: Reply) -> list[Json]:
    """The server-sent events of a reply; usage is the size of the request and of the reply."""
    items = [_item(request, item) for item in reply.items]
    identity = {"id": f"resp_{uuid.uuid4().hex}"}
    written = count_tokens(items)
    usage = {
        "input_tokens": request.tokens,
        "output_tokens": written,
        "total_tokens": request.tokens + written,
    }
    stream: list[Json] = [{"type": "response.created", "response": identity}]
    stream += [{"type": "response.output_item.done", "item": item} for item in items]
    if not reply.drop_stream:
        stream.append({"type": "response.completed", "response": identity | {"usage": usage}})
    return stream


def _item(request: Request, item: str | Call | Json) -> Json:
    if isinstance(item, str):
        content = [{"type": "output_text", "text": item}]
        return {"type": "message", "role": "assistant", "content": content}
    if isinstance(item, dict):
        return item
    tool = request.tools.get(item.name, Tool(item.name))
    return {
        "type": "function_call",
        "call_id": item.call_id,
        "name": tool.name,
        "arguments": json.dumps(item.arguments),
    } | ({"namespace": tool.namespace} if tool.namespace else {})
