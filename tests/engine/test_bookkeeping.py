"""Snakemake's notes on a job, which its outputs share, must serve each of them."""

import os
from collections import Counter

import pytest
from harness import ROOT, Project

RULES = f"""
include: "{ROOT}/workflow/rules/common.smk"
import os
if os.path.exists("no-links"):
    def refuse(*_):
        raise PermissionError
    os.link = refuse
rule pair:
    input: "source"
    output: "first", "second"
    run:
        with open("runs", "a") as runs:
            runs.write("x")
        open("second", "w").close()
        while os.path.exists("die"):
            if len(os.listdir(".snakemake/incomplete")) == 2:
                os.kill(os.getpid(), 9)
        open("first", "w").close()
"""


@pytest.fixture(params=[[], ["no-links"]], ids=["links", "no links"])
def pair(tmp_path, request):
    for name in ("source", *request.param):
        (tmp_path / name).write_text("text")
    (tmp_path / "Snakefile").write_text(RULES)
    return Project(tmp_path)


def run(project, *arguments, code=0):
    profile = "--workflow-profile", ROOT / "profiles/default"
    with project.running("-s", "Snakefile", *profile, *arguments) as process:
        output = process.communicate(timeout=120)[0]
    assert process.returncode == code, output
    return len((project.path / "runs").read_text())


def test_a_later_output_of_a_killed_job_is_made_again_and_then_stands(pair):
    (pair.path / "die").touch()
    assert run(pair, "second", code=-9) == 1
    (pair.path / "die").unlink()
    assert run(pair, "second") == 2
    assert not os.listdir(pair.path / ".snakemake/incomplete")
    notes = Counter(note.stat().st_ino for note in (pair.path / ".snakemake/metadata").iterdir())
    assert [*notes.values()] == ([1, 1] if (pair.path / "no-links").exists() else [2])

    (pair.path / "source").touch()  # each output's note must know that its content is the same
    assert run(pair, "second") == 2
