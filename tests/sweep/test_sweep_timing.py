import sys
from pathlib import Path

import psutil
import pytest
from harness import wait_until

from assay.sweep import timing

DETACH = f"""{sys.executable} -c '
import subprocess
print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)'"""


@pytest.fixture
def measure(tmp_path):
    def run(script, timeout_s=120):
        argv = ["/bin/sh", "-c", script]
        return timing.measure(argv, tmp_path / "out", tmp_path / "err", timeout_s)

    return run


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_time_covers_the_command_and_streams_are_kept_apart(measure, tmp_path):
    ended = measure("cat; sleep 0.1; echo answer; echo warning >&2; exit 3")
    assert (ended.exit_code, ended.failure) == (3, None)
    assert ended.elapsed_ms >= 100
    assert [(tmp_path / name).read_text() for name in ("out", "err")] == ["answer\n", "warning\n"]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a detached child ends with the run")
def test_children_left_behind_are_ended_and_not_waited_for(measure, tmp_path):
    assert measure(f"sleep 600 & echo $!; {DETACH}").exit_code == 0
    assert [is_gone(pid) for pid in (tmp_path / "out").read_text().split()] == [True, True]


def test_time_out_ends_a_subject_that_ignores_sigterm(measure, tmp_path):
    ended = measure("trap '' TERM; sleep 600 & echo $$ $!; wait", timeout_s=3)
    assert (ended.elapsed_ms, ended.failure) == (None, "timed out after 3 s (tpot2.timeout_s)")
    pids = (tmp_path / "out").read_text().split()
    wait_until(lambda: [is_gone(pid) for pid in pids] == [True, True])
    assert measure("true").exit_code == 0


@pytest.mark.parametrize("script", ["yes", "yes >&2", "yes | head -c 5000000"])
def test_flood_is_cut_off_at_the_limit(measure, tmp_path, script):
    assert measure(script).failure == "printed more than the limit of 4 MiB"
    assert max(path.stat().st_size for path in tmp_path.iterdir()) == timing.MAX_OUTPUT


def test_program_that_cannot_start_is_a_failure_with_its_cause(tmp_path):
    ended = timing.measure([str(Path(tmp_path, "absent"))], tmp_path / "o", tmp_path / "e", 60)
    assert "No such file" in ended.failure


def test_losing_the_stopwatch_costs_only_one_search(measure):
    assert measure("kill -9 $PPID").failure == "was killed with its timer"
    assert measure("true").exit_code == 0
