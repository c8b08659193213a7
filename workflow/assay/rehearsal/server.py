"""A Responses endpoint on loopback that answers each request by calling a script."""

import asyncio
import json
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web

from assay.rehearsal.reply import Script, events
from assay.rehearsal.request import Request

MAX_REQUEST_BYTES = 512 * 2**20


@dataclass
class Server:
    """Where the scripted model listens, and what it has been asked, in order of arrival."""

    base_url: str = ""
    requests: list[Request] = field(default_factory=list)


@contextmanager
def serve(script: Script, *, keep_requests: bool = True) -> Iterator[Server]:
    """Serve `script` on a free port. Requests run in parallel threads, so a script may block."""
    server = Server()

    async def respond(http: web.Request) -> web.Response:
        request = Request(await http.json(), time.time(), None, http.headers.get("Authorization"))
        if keep_requests:
            server.requests.append(request)
        try:
            return await _answer(script, request)
        finally:
            request.answered_at = time.time()

    app = web.Application(client_max_size=MAX_REQUEST_BYTES)
    app.router.add_post("/v1/responses", respond)
    with _running(app) as port:
        server.base_url = f"http://127.0.0.1:{port}/v1"
        yield server


async def _answer(script: Script, request: Request) -> web.Response:
    try:
        reply = await asyncio.to_thread(script, request)
    except Exception:
        return _error(400, f"The script failed:\n{traceback.format_exc()}")
    await asyncio.sleep(reply.delay_s)
    if reply.http_status != web.HTTPOk.status_code:
        return _error(reply.http_status, f"Scripted HTTP {reply.http_status}")
    body = "".join(
        f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events(request, reply)
    )
    return web.Response(text=body, content_type="text/event-stream")


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"type": "scripted", "message": message}}, status=status)


@contextmanager
def _running(app: web.Application) -> Iterator[int]:
    """Run an application on an event loop of its own, and yield its port."""
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    thread = threading.Thread(target=loop.run_forever, name="scripted-model", daemon=True)

    async def start() -> int:
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return int(runner.addresses[0][1])

    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(start(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
