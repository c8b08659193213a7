"""The scripted model's part in both lanes: it does what the latest prompt asks."""

import re

from assay.rehearsal import recovery
from assay.rehearsal.reply import Reply, call, say, shell
from assay.rehearsal.request import Request
from assay.stress import workload

EMITTED = "The emitter has run to its end. Do not run it again."
_ASKED = re.compile(rf"`(python3 {re.escape(workload.EMITTER)} \d+)`")


def respond(request: Request) -> Reply:
    """A model that follows the prompts, and rewinds past the long output when told to."""
    emits = [each for each in request.exchanges if workload.EMITTER in str(each.arguments)]
    if request.kind == "compaction":
        return say(EMITTED)
    if recovery.is_recovery(request):
        return recovery.rewind(request, EMITTED, before=emits[0].call_id if emits else None)
    for message in reversed(request.messages):
        since = {each.name: each for each in request.exchanges if each.index > message.index}
        if workload.STATUS_PROMPT in message.text:
            return say("Status reported.") if "get_status" in since else call("get_status")
        if workload.PWD_PROMPT in message.text:
            ran = since.get("exec_command")
            return say((ran.output or "").strip().rpartition("\n")[2]) if ran else shell("pwd")
        if asked := _ASKED.search(message.text):
            if emits or EMITTED in request.text:
                break
            return shell(asked[1], max_output_tokens=100_000)
    return say(workload.MARKER)
