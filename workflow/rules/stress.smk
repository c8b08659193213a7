import math

from assay.stress import closing as stress_closing
from assay.stress import plan as stress
from assay.stress.plan import Lane

with RUN.checking():
    STRESS = stress.Plan(SETTINGS)

# A lane's turns can each take their whole time limit; a rehearsal takes seconds.
STRESS_TURN_MINUTES = (
    2 if STRESS.rehearsal else math.ceil(STRESS.options.turn_timeout_s / 60)
)


def stress_inputs(lane):
    return lambda _: [
        *STRESS.program_records(lane),
        *RUN.stale(lane.record, STRESS.recipe(lane)),
    ]


def run_stress_lane(lane, log):
    from assay.stress import lanes

    with RUN.job(log):
        lanes.run(STRESS, lane)
        RUN.mark(lane.record, STRESS.recipe(lane))


def write_stress_verdict(log):
    from assay.stress import verdict

    with RUN.job(log):
        # A failed gate stays unmarked, so that a rerun judges it again and exits the same way.
        RUN.flag(problem := verdict.write(STRESS))
        for output in () if problem else (stress.SUMMARY, stress.RECEIPT):
            RUN.mark(output, STRESS.verdict_recipe())


rule stress_vanilla:
    """Give plain Codex the long output, under a low limit for its own compaction."""
    input:
        stress_inputs(Lane.VANILLA),
    output:
        lane=Lane.VANILLA.record,
    log:
        "results/logs/stress_vanilla.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=5 + STRESS_TURN_MINUTES * (1 + STRESS.options.vanilla_resume_turns),
        live_sessions=int(not STRESS.rehearsal),
    run:
        run_stress_lane(Lane.VANILLA, log)


rule stress_measure:
    """Measure the managed baseline and the long output's size, which fix the window."""
    input:
        stress_inputs(Lane.MEASURE),
    output:
        lane=Lane.MEASURE.record,
    log:
        "results/logs/stress_measure.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=5 + STRESS_TURN_MINUTES,
        live_sessions=int(not STRESS.rehearsal),
    run:
        run_stress_lane(Lane.MEASURE, log)


rule stress_managed:
    """Give supervised Codex the long output, then ask for `pwd` and its status."""
    input:
        stress_inputs(Lane.MANAGED),
        rules.stress_measure.output.lane,
    output:
        lane=Lane.MANAGED.record,
    log:
        "results/logs/stress_managed.log",
    threads: 1
    resources:
        mem_mb=1500,
        runtime=5 + 3 * STRESS_TURN_MINUTES,
        live_sessions=int(not STRESS.rehearsal),
    run:
        run_stress_lane(Lane.MANAGED, log)


rule stress_verdict:
    """Compute the seven checks from the lanes' rollouts and rewind records."""
    input:
        [lane.record for lane in STRESS.lanes],
        lambda _: RUN.stale(stress.SUMMARY, STRESS.verdict_recipe()),
        lambda _: RUN.stale(stress.RECEIPT, STRESS.verdict_recipe()),
    output:
        summary=report(
            stress.SUMMARY,
            caption="../report/context-stress.rst",
            category="Context stress",
        ),
        receipt=stress.RECEIPT,
        raw=directory(stress.RAW),
    log:
        "results/logs/stress_verdict.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=500,
        runtime=5,
    run:
        write_stress_verdict(log)


TARGETS.append(stress.SUMMARY)
RUN.intents |= {
    f"stress_{lane}": lambda _, lane=lane: STRESS.intent(lane) for lane in Lane
}
RUN.summaries.append(
    lambda: stress_closing.lines() if RUN.planned("stress_verdict") else []
)
