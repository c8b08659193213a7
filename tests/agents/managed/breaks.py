"""Resume a supervised session, and compare its account with the service's."""

import json
from dataclasses import replace

from assay.agents.managed import agent as managed
from assay.sessions.allowance import Allowance, Limits

PATIENT = Limits(600, service_wait_s=600)
TWO = [{"name": name, "objective": "Work.", "write_scope": [f"{name}/"]} for name in "ab"]


def next_run(assignment, limits=PATIENT):
    allowance = Allowance(limits, assignment.scratch, resumable=True)
    return replace(assignment, allowance=allowance, resumed=True)


def served(requests):
    return sum(request.usage.total_tokens for request in requests if request.usage)


def reported(assignment):
    return managed.Managed.read(None, assignment.scratch).usage.total_tokens


def statuses(assignment):
    ledger = json.loads((assignment.logs / "fission_ledger.json").read_text())
    return [branch["status"] for group in ledger["groups"] for branch in group["branches"]]
