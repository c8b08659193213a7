"""The catalog is sound, the grader catches a sample of it, and the command cannot flatter."""

import sys
from collections import Counter

import pytest
import yaml
from salestream import COMPONENTS, TASK, run

from assay.tasks import mutation

CATALOG = mutation.load(TASK)
# Full marks while the answer says "right", none if it is "junk", and half otherwise.
TOY_GRADER = """
case $(cat "$1/part/answer") in right*) score=1 ;; junk*) score=0 ;; *) score=0.5 ;; esac
echo '{"component_scores": {"part": '$score'}}'
"""


def mutate(*args):
    return run(sys.executable, "-m", "assay", "mutation", *args)


def toy_task(folder, edit, answer="right answer", grader=TOY_GRADER):
    for name in ("reference/part", "mutants"):
        (folder / name).mkdir(parents=True)
    (folder / "reference/part/answer").write_text(answer)
    (folder / "mutants/part.yaml").write_text(yaml.dump({"part/answer": {"a rule": {"m": edit}}}))
    (folder / "verify.sh").write_text(grader)
    return folder


def test_catalog_is_large_and_covers_every_component():
    counts = Counter(mutant.component for mutant in CATALOG)
    assert set(counts) == set(COMPONENTS)
    assert min(counts.values()) >= 30
    assert len({mutant.name for mutant in CATALOG}) == len(CATALOG) >= 120


def test_every_mutant_applies_and_makes_a_program_of_its_own(tmp_path):
    mutation.solve(TASK, tmp_path)
    programs = set()
    for mutant in CATALOG:
        path = tmp_path / mutant.file
        original = path.read_text()
        mutant.apply(tmp_path)
        program = path.read_text()
        assert program not in programs and program != original, mutant.name
        programs.add(program)
        if path.suffix == ".py":
            compile(program, mutant.name, "exec")
        path.write_text(original)


def test_sample_is_seeded_and_spread_over_the_components():
    chosen = mutation.sample(CATALOG, 8, seed=3)
    assert chosen == mutation.sample(CATALOG, 8, seed=3) != mutation.sample(CATALOG, 8, seed=4)
    assert Counter(mutant.component for mutant in chosen) == dict.fromkeys(COMPONENTS, 2)


def test_grader_catches_a_seeded_sample():
    done = mutate("--seed", "11", "--sample", "4")
    assert "seed 11: caught 4 of 4 (100.0%)" in done.stdout, done.stdout + done.stderr
    assert done.returncode == 0


def test_mutant_that_does_not_compile_is_not_a_catch():
    mutant = mutation.Mutant("typo", "none", "dedup/src/main.rs", "mod json;", "mod jsno;")
    assert mutation.Verdict.of(mutation.score(TASK, "dedup", 11, mutant)) == "broken"


@pytest.mark.parametrize(
    ("task", "code", "message"),
    [
        ({"edit": ["right", "wrong"]}, 0, "caught 1 of 1 (100.0%)"),
        ({"edit": ["answer", "reply"]}, 1, "survived: part m (a rule)"),
        ({"edit": ["right", "junk"]}, 1, "caught 0 of 1 (0.0%), 0 survived, 1 broken"),
        ({"edit": ["absent", "wrong"]}, 1, "REFUSED: mutant m does not apply"),
        ({"edit": ["r", "w"]}, 1, "part/answer 2 times"),
        ({"edit": ["right"]}, 1, "must map file, rule and name to [old, new]"),
        ({"edit": ["a", "b"], "answer": "bad"}, 1, "REFUSED: the reference scores 0.5"),
        (
            {"edit": ["a", "b"], "grader": "echo no jq >&2; exit 2"},
            2,
            "did not finish: no jq",
        ),
        (
            {"edit": ["a", "b"], "grader": "echo {}"},
            2,
            "printed no component_scores.part",
        ),
    ],
)
def test_only_a_real_catch_counts(tmp_path, task, code, message):
    done = mutate("--task", toy_task(tmp_path, **task))
    assert message in done.stdout + done.stderr
    assert done.returncode == code


def test_misspelled_mutant_is_refused():
    done = mutate("dedup", "no-such-*")
    assert done.returncode == 1
    assert "no component or mutant matches 'no-such-*'" in done.stderr
