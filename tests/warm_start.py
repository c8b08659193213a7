"""`python -m MODULE`, forked from a process that has already loaded the slow libraries.

Loading them is most of a short run. Nothing of assay's is loaded ahead.
"""

import atexit
import functools
import json
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile

LIBRARIES = [
    "aiohttp.web",
    "click",
    "pyarrow.parquet",
    "rich.live",
    "scipy.special",
    "smart_open",
    "snakemake.cli",
    "snakemake.report.html_reporter",
]
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(LIBRARIES)


def _read_at_start(env):
    return {name: env[name] for name in env if name.startswith(("PYTHON", "LANG", "LC_", "TZ"))}


_USUAL = _read_at_start(os.environ)


def suits(env):
    """Whether a new Python would start in this environment as the warm one did."""
    return _read_at_start(env) == _USUAL


def run(module, arguments, cwd, env, timeout_s):
    """The exit code, and all that it printed."""
    with tempfile.NamedTemporaryFile("r") as printed:
        given = module, arguments, cwd, env, _search_path(), printed.name
        fork = FORKS.Process(target=_become, args=given)
        fork.start()
        try:
            fork.join(timeout_s)
        finally:
            fork.kill()
            fork.join()
        return fork.exitcode, printed.read()


@functools.cache
def _search_path():
    """Without the folders that pytest adds."""
    program = "import json, sys; print(json.dumps(sys.path))"
    return json.loads(subprocess.check_output([sys.executable, "-P", "-c", program]))


def _become(module, arguments, cwd, env, search_path, printed):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.path[:], sys.argv[1:] = [str(cwd), *search_path], arguments
    with open(printed, "a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # a fork leaves without them
