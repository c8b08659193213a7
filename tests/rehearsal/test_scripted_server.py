"""The scripted model as an HTTP client sees it."""

import json
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from assay.rehearsal.reply import Reply, call, say
from assay.rehearsal.server import serve

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(server, text="Hello", **body):
    body["input"] = [{"type": "message", "role": "user", "content": [{"text": text}]}]
    with DIRECT.open(f"{server.base_url}/responses", json.dumps(body).encode()) as response:
        lines = response.read().decode().splitlines()
    return [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:")]


def test_usage_follows_the_size_of_the_request():
    with serve(lambda _: say("Hi")) as server:
        short, long = (post(server, "x" * size)[-1]["response"]["usage"] for size in (4, 4_000_004))
    assert server.base_url.startswith("http://127.0.0.1:")
    assert long["input_tokens"] - short["input_tokens"] == 1_000_000
    assert long["total_tokens"] == long["input_tokens"] + long["output_tokens"]


def test_requests_are_answered_side_by_side_and_their_times_kept():
    together = threading.Barrier(4, timeout=120)
    with serve(lambda _: say(str(together.wait()))) as server, ThreadPoolExecutor(4) as pool:
        list(pool.map(post, [server] * 4))
    arrivals, answers = zip(*((r.received_at, r.answered_at) for r in server.requests), strict=True)
    assert len(arrivals) == 4
    assert max(arrivals) <= min(answers)


@pytest.mark.parametrize(
    ("tool", "called"),
    [
        ({"name": "mcp__intendant__get_status"}, ("mcp__intendant__get_status", None)),
        (
            {"type": "namespace", "name": "mcp__intendant", "tools": [{"name": "get_status"}]},
            ("get_status", "mcp__intendant"),
        ),
    ],
)
def test_tool_is_called_by_the_name_it_is_offered_under(tool, called):
    with serve(lambda _: call("get_status")) as server:
        item = post(server, tools=[tool])[1]["item"]
    assert (item["name"], item.get("namespace")) == called


def test_dropped_stream_never_completes():
    with serve(lambda _: Reply(("Half",), drop_stream=True)) as server:
        assert post(server)[-1]["type"] == "response.output_item.done"


@pytest.mark.parametrize(
    ("script", "code", "text"),
    [(lambda _: Reply(http_status=429), 429, "429"), (lambda _: 1 / 0, 400, "ZeroDivisionError")],
)
def test_faults_arrive_as_http_errors(script, code, text):
    with serve(script) as server, pytest.raises(urllib.error.HTTPError) as failure:
        post(server)
    assert failure.value.code == code
    assert text in json.load(failure.value)["error"]["message"]
