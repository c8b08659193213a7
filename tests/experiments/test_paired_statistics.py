"""Over a suite the task is the unit, and arms are compared task by task."""

import itertools
import random

import pytest
from pytest import approx
from scipy import stats
from trial_folders import tabulate, trial

from assay.results import paired, statistics


def suite(out, totals, **changes):
    """`totals` maps each arm to each task's totals."""
    folders = [
        trial(out / f"t{task}", arm, n, total, session={"task": f"t{task}"}, **changes)
        for arm, tasks in totals.items()
        for task, each in enumerate(tasks)
        for n, total in enumerate(each, 1)
    ]
    return tabulate(out, folders)


def test_a_task_counts_once_however_many_trials_it_has(tmp_path):
    board = suite(tmp_path, {"a": [[5] * 9, [0]]})
    arm = board["arms"]["a"]
    assert (arm["mean_score"], arm["pass_rate"], arm["passed"]) == (0.5, 0.5, 9)
    assert board["tasks"]["t0"]["a"]["mean_score"] == 1


def test_a_small_gain_on_every_task_is_conclusive_though_tasks_differ_more(tmp_path):
    levels = [0, 0.5, 1, 2, 3, 3.5, 4]
    board = suite(tmp_path, {"a": [[x] for x in levels], "b": [[x + 0.5 + x / 50] for x in levels]})
    found = board["comparisons"][0]["mean_score"]
    assert (found["conclusive"], found["p"], found["tasks"]) == (True, approx(2 / 2**7), 7)
    assert "supports that b scores higher" in " ".join(board["findings"])


def test_five_tasks_can_never_be_conclusive_and_it_says_how_many_would(tmp_path):
    board = suite(tmp_path, {"a": [[0]] * 5, "b": [[5], [4], [5], [5], [5]]})
    found = board["comparisons"][0]["mean_score"]
    assert (found["doubt"], found["tasks_needed"]) == ("too_few_tasks", 6)


def test_a_task_that_one_arm_lacks_is_not_paired_and_could_reverse_the_result(tmp_path):
    a, b = [[2]] * 7 + [[None]] * 3, [[2.5 + n / 100] for n in range(10)]
    found = suite(tmp_path, {"a": a, "b": b})["comparisons"][0]["mean_score"]
    assert (found["tasks"], found["doubt"]) == (7, "blocked_trials_could_reverse_it")


def test_differing_maxima_give_shares_and_no_mean_total(tmp_path):
    scores = [{"total": total, "max_total": most} for total, most in ((0, 1), (9, 9), (9, 9))]
    folders = [trial(tmp_path, "a", n, score=score) for n, score in enumerate(scores, 1)]
    board = tabulate(tmp_path, folders)
    arm = board["arms"]["a"]
    assert (arm["mean_score"], arm["mean_total"], board["total"]) == (approx(2 / 3), None, None)
    assert "differing maxima" in " ".join(board["remarks"])


def test_an_agent_without_fission_tools_is_not_tested_on_fission(tmp_path):
    plain = {"session": {"offers_fission": False}, "usage": {"subagents": 1}}
    folders = [trial(tmp_path, "plain", n, **plain) for n in (1, 2)]
    folders += [trial(tmp_path, "managed", n, usage={"subagents": 0}) for n in (1, 2)]
    board = tabulate(tmp_path, folders)
    pair, said = board["comparisons"][0], " ".join(board["findings"])
    assert (pair["fission_rate"]["doubt"], pair["fission_rate"]["p"]) == ("not_applicable", None)
    assert pair["delegation_rate"]["difference"] == -1
    assert "fission not applicable; delegated in 2 of 2" in said


def test_mixed_versions_partial_usage_and_notes_are_said(tmp_path):
    first = {"supervisor_digest": "aaaa", "notes": ["A rewind was forced."]}
    folders = [
        trial(tmp_path, "a", 1, session=first, usage={"lower_bound": True}),
        trial(tmp_path, "a", 2, session={"supervisor_digest": "bbbb"}),
    ]
    said = " ".join(tabulate(tmp_path, folders)["findings"])
    for words in ("mix 2 wordings", "(aaaa, bbbb)", "at least 1,600 tokens", "1 of 2: A rewind"):
        assert words in said
    assert "A rewind was forced." in (tmp_path / "trials.csv").read_text()


@pytest.mark.parametrize("resumes", [0, 3])
def test_a_resumed_trial_says_what_its_tokens_leave_out(tmp_path, resumes):
    folders = [trial(tmp_path, "a", 1, session={"resumes": resumes}), trial(tmp_path, "a", 2)]
    said = " ".join(tabulate(tmp_path, folders)["findings"])
    assert ("1 resumed after a break. Tokens and cost leave out" in said) is bool(resumes)


def test_cost_covers_lost_attempts_and_cache_writes(tmp_path):
    lost = {"earlier_usage": {"input_tokens": 2000, "output_tokens": 0}}
    folder = trial(tmp_path, "a", 1, session=lost, usage={"cache_write_input_tokens": 200})
    prices = {"a-model": {"input": 1e6, "cached_input": 0, "output": 0}}
    assert tabulate(tmp_path, [folder], prices=prices)["arms"]["a"]["spent"] == 400 + 250 + 2000


@pytest.mark.parametrize("draw", [lambda r: r.randint(-3, 3) / 3, lambda r: r.gauss(0.3, 1)])
def test_the_sign_flip_test_is_exact(draw):
    generator = random.Random(1)
    for size in range(2, 10):
        values = [draw(generator) for _ in range(size)]
        sums = [sum(each) for each in itertools.product(*((v, -v) for v in values))]
        extreme = sum(abs(each) >= abs(sum(values)) - 1e-9 for each in sums)
        assert paired.sign_flip(values) == approx(extreme / len(sums))


def test_many_tasks_are_exact_for_pass_counts_and_sampled_otherwise():
    assert paired.sign_flip([0.5] * 70 + [-0.5] * 40) == approx(stats.binomtest(70, 110).pvalue)
    values = [random.Random(n).gauss(0.2, 1) for n in range(60)]
    assert paired.sign_flip(values) == approx(stats.ttest_1samp(values, 0).pvalue, abs=0.02)


def test_wilsons_interval_is_scipys():
    for hits, n in ((0, 2), (1, 3), (8, 9), (30, 30), (40, 1000)):
        theirs = stats.binomtest(hits, n).proportion_ci(method="wilson")
        assert statistics.wilson(statistics.Count(hits, n)) == approx(tuple(theirs))


def simulate(tasks, rounds, trials=3):
    """A/A experiments on tasks whose pass rates are spread from 0 to 1 around a mean of 0.4."""
    generator, false, covered, paired_covered = random.Random(tasks), 0, 0, 0
    for _ in range(rounds):
        rates = [generator.betavariate(0.8, 1.2) for _ in range(tasks)]
        a, b = (
            [sum(generator.random() < rate for _ in range(trials)) / trials for rate in rates]
            for _ in "ab"
        )
        differences = [y - x for x, y in zip(a, b, strict=True)]
        low, high = paired.interval(differences, 1)
        paired_covered += low <= 0 <= high
        false += paired.sign_flip(differences) < 0.05 and not low <= 0 <= high
        low, high = statistics.mean_interval(a, 1)
        covered += low <= 0.4 <= high
    return false / rounds, covered / rounds, paired_covered / rounds


@pytest.mark.parametrize("tasks", [5, 20, 100])
@pytest.mark.parametrize("rounds", [400, pytest.param(10_000, marks=pytest.mark.slow)])
def test_equal_arms_are_rarely_told_apart_and_intervals_cover_the_truth(tasks, rounds):
    false, *coverage = simulate(tasks, rounds)
    print(tasks, false, coverage)
    assert false <= 0.05
    assert min(coverage) >= 0.92
    assert tasks == 5 or max(coverage) <= 0.98  # five often tie, and ties widen the interval
