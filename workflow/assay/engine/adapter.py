"""All use of Snakemake's private API. This file is why Snakemake is held to one minor version."""

import functools
import gc
import heapq
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

DEFAULT_JOB_RATE = (100, 1)  # jobs, seconds
LOGGER = logging.getLogger("snakemake.logging")


class _CurrentStderr:
    """A live display swaps sys.stderr, so that lines are printed above it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


class _FirstOutput:
    """A job, as if it had no other output."""

    def __init__(self, job: Any) -> None:
        self._job, self.output = job, job.output[:1]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._job, name)

    def __hash__(self) -> int:
        return hash(self._job)


def _link_notes(notes: Any, folder: str, job: Any) -> bool:
    """Give a job's other outputs the first one's note. False where that cannot be done."""
    paths = [notes._record_path(folder, notes._get_key(output)) for output in job.output]
    try:
        for path in paths[1:]:
            os.link(paths[0], path)
    except OSError:
        return False
    return True


class Adapter:
    """What assay asks of the Snakefile's `workflow` object."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.configfiles = [Path(path) for path in workflow.overwrite_configfiles or ()]
        self.is_main_process: bool = workflow.is_main_process

    def overrides(self, config: Mapping[str, Any]) -> Mapping[str, Any]:
        """Without the files, which we read ourselves: Snakemake reads 3.10 as 3.1."""
        given = self._workflow.config_settings
        return (given.config or {}) if config == given.overwrite_config else config

    def speed_up_planning(self) -> None:
        """A third of the CPU of a large plan goes on these, and a twentieth of its memory."""
        from snakemake import common, iocontainers, jobs, rules

        gc.set_threshold(100_000)  # a plan is millions of objects, none of them garbage
        remembered = functools.lru_cache(maxsize=1024)(common.get_function_params)
        for module in (common, jobs, rules):  # each asks for a function's signature at every call
            module.get_function_params = remembered
        # Each list of files makes its own two guards, all alike.
        iocontainers.AttributeGuard.__new__ = functools.cache(lambda cls, _: object.__new__(cls))

    def speed_up_scheduling(self) -> None:
        """Snakemake weighs every waiting job in every round. Offer it the most urgent first."""
        from snakemake.scheduling.job_scheduler import JobScheduler

        select, remaining = JobScheduler.job_selector, JobScheduler.remaining_jobs.fget

        def select_urgent_first(scheduler: Any, waiting: set[Any]) -> list[Any]:
            free, priority = scheduler.resources, scheduler.workflow.dag.priority
            urgent = heapq.nlargest(free["_cores"], waiting, key=priority)
            chosen = [*select(scheduler, set(urgent))] if urgent else []
            if free["_cores"] and (others := waiting.difference(urgent)):
                chosen += select(scheduler, others)
            return chosen

        def remaining_if_read(scheduler: Any) -> Any:
            """It also lists all jobs in every round, which the greedy scheduler ignores."""
            greedy = type(scheduler._scheduler) is type(scheduler._greedy_scheduler)
            return [] if greedy and scheduler.keepgoing else remaining(scheduler)

        JobScheduler.job_selector = select_urgent_first
        JobScheduler.remaining_jobs = property(remaining_if_read)

    def speed_up_bookkeeping(self) -> None:
        """Snakemake notes a job's start and end for each output. Write one note, and link it."""
        from snakemake.persistence.file import FilePersistence

        started, finished = FilePersistence.started, FilePersistence.finished

        def start(notes: Any, job: Any, external_jobid: str | None = None) -> None:
            started(notes, _FirstOutput(job), external_jobid)
            if not _link_notes(notes, notes._incomplete_path, job):
                started(notes, job, external_jobid)

        async def finish(notes: Any, job: Any) -> None:
            await finished(notes, _FirstOutput(job))
            if not _link_notes(notes, notes._metadata_path, job):
                await finished(notes, job)
            for output in job.output[1:]:
                notes._unmark_incomplete(notes._get_key(output))

        FilePersistence.started, FilePersistence.finished = start, finish

    def around_planning(self, hook: Callable[[Callable[[], None]], None]) -> None:
        """Let `hook` call the planner. No public hook sees the plan of a dry run."""
        build = self._workflow._build_dag
        self._workflow._build_dag = lambda: hook(build)

    @property
    def prints_job_log(self) -> bool:
        """Whether this run executes jobs, and nobody has said how Snakemake is to print them."""
        output, executes = self._workflow.output_settings, self._workflow.scheduling_settings
        chosen = output.verbose or output.quiet or output.printshellcmds or output.debug_dag
        return bool(executes and not (chosen or output.dryrun or output.log_handler_settings))

    def print_through(
        self, handler: logging.Handler, still_printed: Callable[[logging.LogRecord], bool]
    ) -> None:
        """Put a logger plugin's handler before Snakemake's own.

        Chosen with --logger, it would also get dry runs, and get its events late, by a queue.
        """
        for own in LOGGER.handlers:
            if own.name == "DefaultStreamHandler":
                own.addFilter(lambda record: not self.prints_job_log or still_printed(record))
                if isinstance(own, logging.StreamHandler) and own.stream is sys.stderr:
                    own.setStream(_CurrentStderr())
        handler.addFilter(lambda _: self.prints_job_log)  # known only once the rules are parsed
        LOGGER.addHandler(handler)

    def outputs_due(self) -> Iterator[tuple[str, str]]:
        """The rule and the first output of each job that must run."""
        due = self._workflow.dag.needrun_jobs()
        return ((job.name, str(job.output[0])) for job in due if job.output)

    def lift_default_job_rate(self) -> None:
        """The limit is meant for clusters, and its timer doubles the scheduler's rounds."""
        scheduling = self._workflow.scheduling_settings  # None for --dag and the like
        rate = scheduling and self._workflow.local_exec and scheduling.max_jobs_per_timespan
        if rate and (rate.max_jobs, rate.timespan) == DEFAULT_JOB_RATE:
            scheduling.max_jobs_per_timespan = None

    def limit_resource(self, name: str, most: int) -> None:
        self._workflow.register_resource(name, most)

    def alias(self, rule: str, paths: list[str]) -> None:
        """Let the name of a rule that has wildcards be a target, which stands for these files."""
        prepare = self._workflow._prepare_dag

        def with_alias(*args: Any, **kwargs: Any) -> None:
            settings = self._workflow.dag_settings  # not set while the rules are parsed
            if paths and rule in settings.targets:
                settings.targets = {*settings.targets, *paths} - {rule}
            prepare(*args, **kwargs)

        self._workflow._prepare_dag = with_alias

    def jobs(self, *, due: bool = False) -> Iterator[tuple[str, Any]]:
        """The rule and wildcards of each job that was asked for, or of each that must run."""
        dag = self._workflow.dag
        return ((job.name, job.wildcards) for job in (dag.needrun_jobs() if due else dag.jobs))

    def makes(self, path: str) -> bool:
        """Whether this file belongs to what was asked for, up to date or not."""
        return any(path in job.output for job in self._workflow.dag.jobs)

    def targets(self, default: list[str]) -> Iterator[str]:
        """The files that were asked for. Snakemake knows them only once it is planning."""
        for target in sorted(self._workflow.dag_settings.targets or ["all"]):
            if target == "all":
                yield from default
            elif self._workflow.is_rule(target):
                rule = self._workflow.get_rule(target)
                yield from rule.output or rule.input
            else:
                yield os.path.relpath(target)
