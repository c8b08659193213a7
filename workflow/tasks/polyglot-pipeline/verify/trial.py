"""Running cases against a staged program."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from verify import compare, limits
from verify.case import HERE, MARK, STDOUT, Battery, Case
from verify.compare import Difference
from verify.result import Failure, Result
from verify.stage import Ending, Stage
from verify.workspace import open_inside


@dataclass(frozen=True)
class Verdict:
    """The outcome of one case."""

    ending: Ending
    failure: Failure | None


def attempt(stage: Stage, command: Sequence[str], case: Case) -> Verdict:
    """Run one case in a folder of its own."""
    with stage.case_folder() as folder:
        ending = launch(stage, command, case, folder)
        return Verdict(ending, judge(stage, case, folder, ending))


def launch(stage: Stage, command: Sequence[str], case: Case, folder: Path) -> Ending:
    """Write a case's inputs, and run the program on them."""
    for name, text in case.files.items():
        pieces = text.encode().split(MARK.encode())
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as file:
            file.write(case.header.encode())
            file.writelines(prefix.encode().join(pieces) for prefix in case.prefixes)
    for name in case.outputs if case.stale else ():
        (folder / name).write_text('{"id": "left-by-an-earlier-run"}\n' * 1000)
    args = [arg.replace(HERE, f"{folder}/") for arg in case.args]
    return stage.run([*command, *args], case.budget_s or limits.CASE_S)


def judge(stage: Stage, case: Case, folder: Path, ending: Ending) -> Failure | None:
    """Say how a finished run broke the case's rule, if it did."""
    difference = _difference(stage, case, folder, ending)
    if difference is None:
        return None
    if ending.breach is None:
        stage.require_room()
    given = _excerpt(case, difference.ids)
    return Failure.short(case.rule, given, difference.expected, difference.actual)


def _open(stage: Stage, folder: Path, name: str) -> BinaryIO | None:
    return stage.stdout.open("rb") if name == STDOUT else open_inside(folder / name, folder)


def _difference(stage: Stage, case: Case, folder: Path, ending: Ending) -> Difference | None:
    if ending.breach or not case.exit.accepts(ending.code):
        return Difference(case.exit.value, str(ending))
    for name in case.absent:
        if os.path.lexists(folder / name):
            return Difference(f"no {name}", f"{name} was created")
    for name, records in case.outputs.items():
        output = _open(stage, folder, name)
        if output is None:
            return Difference(f"a file {name}", "no such file")
        with output:
            if case.one_document:
                found = compare.document(output, records[0], case.only_keys)
            else:
                found = compare.lines(output, records, case.expected_prefixes)
        if found:
            return Difference(f"{name}: {found.expected}", f"{name}: {found.actual}", found.ids)
    return None


def _excerpt(case: Case, ids: Sequence[str]) -> str:
    """The arguments, and the input lines that hold one of the ids, or else all the lines."""
    lines = [line for text in case.files.values() for line in text.split("\n")]
    if len(case.prefixes) > 1 and ids:
        lines = [line.replace(MARK, ids[0][: len(MARK)]) for line in lines]
    chosen = [line for name in dict.fromkeys(ids) for line in lines if name in line]
    args = " ".join(case.args).replace(HERE, "") or "(no arguments)"
    return "\n".join([args, *case.header.splitlines(), *(chosen or lines)]).rstrip("\n")


def run_battery(
    stage: Stage,
    command: Sequence[str],
    battery: Battery,
    large: Case | None,
    fail_fast: bool = False,
) -> Result:
    """Try each rule once. A rule that doing nothing would satisfy waits for one that it won't."""
    cases = [*battery.cases, *filter(None, [large])]
    total = len({case.rule for case in cases})
    first = attempt(stage, command, battery.plain)
    if first.failure and not first.ending.succeeded:
        return Result(0, total, [first.failure], runs=False)

    verdicts = {battery.plain.rule: first.failure}
    stops = 0
    for rule, group in _by_rule(cases):
        nothing_works = all(verdicts.values())
        if fail_fast and any(verdicts.values()) and not nothing_works:
            break
        if stops >= limits.STOPS or (nothing_works and not any(c.shows_work for c in group)):
            break
        for case in [] if rule in verdicts else group:
            verdict = attempt(stage, command, case)
            stops += verdict.ending.breach is not None
            verdicts[rule] = verdict.failure
            if verdict.failure:
                break
            if case is battery.joined:
                verdicts |= dict.fromkeys(part.rule for part in battery.parts)
    failed = [failure for failure in verdicts.values() if failure]
    # The joined case names no single rule, so it is the least helpful.
    failed.sort(key=lambda failure: bool(battery.joined and failure.rule == battery.joined.rule))
    return Result(len(verdicts) - len(failed), total, failed)


def _by_rule(cases: list[Case]) -> list[tuple[str, list[Case]]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.rule, []).append(case)
    return sorted(groups.items(), key=lambda item: not any(case.shows_work for case in item[1]))
