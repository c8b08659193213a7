from assay import files, receipt
from assay.sweep import bench as sweep_bench
from assay.sweep import plan as sweep

SWEEP = sweep.Plan(SETTINGS)
SEARCH_MINUTES = int(SETTINGS.tpot2.timeout_s // 60) + 5
TARGETS += [sweep.TABLE, sweep.VALIDATION]


def stale_tables(_):
    recipe = SWEEP.table_recipe(SWEEP.expected)
    return [now for path in sweep.TABULATED for now in RUN.stale(path, recipe)][:1]


def stale_search(wildcards):
    point = sweep.Point.of(wildcards)
    return RUN.stale(point.path, SWEEP.search_recipe(SWEEP.expected, point))


def sweep_summary():
    from assay.sweep import closing

    # Tables from other settings may still lie here if this run stopped short of its own.
    shown = RUN.planned("tabulate_sweep") and closing.describes(SWEEP)
    return closing.lines() if shown else []


RUN.summaries.append(sweep_summary)


rule capture_schema:
    """Keep the subject's answer to `pipeline schema`."""
    input:
        lambda w: RUN.stale(sweep.SCHEMA, SWEEP.schema_recipe(SWEEP.expected)),
        program=SWEEP.program_records,
    output:
        schema=sweep.SCHEMA,
    log:
        stderr="results/logs/capture_schema/stderr.log",
        stdout="results/logs/capture_schema/stdout.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=200,
        runtime=SEARCH_MINUTES,
    run:
        with RUN.job(log):
            sweep_bench.capture_schema(SWEEP, Path(log.stdout), Path(log.stderr))
            RUN.mark(output.schema, SWEEP.schema_recipe(SWEEP.provided))


rule bench_cell:
    """Run and time one trial of one cell. A BLOCKED one is left unmarked, and so is retried."""
    input:
        stale_search,
        program=SWEEP.program_records,
        schema=ancient(rules.capture_schema.output.schema),
    output:
        search=sweep.SEARCH,
    log:
        stderr=f"results/logs/bench_cell/{sweep.SEARCH_NAME}.stderr.log",
        stdout=f"results/logs/bench_cell/{sweep.SEARCH_NAME}.stdout.log",
    wildcard_constraints:
        generations=r"[1-9]\d*",
        population=r"[1-9]\d*",
        trial=r"[1-9]\d*",
    threads: (workflow.cores or 1) if SETTINGS.tpot2.exclusive else 1
    resources:
        mem_mb=1000,
        runtime=SEARCH_MINUTES,
    run:
        with RUN.job(log):
            point = sweep.Point.of(wildcards)
            search = sweep_bench.search(
                SWEEP, point, Path(log.stdout), Path(log.stderr)
            )
            if not search.blocked:
                RUN.mark(output.search, SWEEP.search_recipe(SWEEP.provided, point))


rule tabulate_sweep:
    """Write the tables and their receipt in one job, so that neither exists without the other."""
    input:
        stale_tables,
        searches=lambda w: [point.path for point in SWEEP.points],
        schema=rules.capture_schema.output.schema,
    output:
        table=sweep.TABLE,
        trials=sweep.TRIALS,
        summary=sweep.SUMMARY,
        receipt=sweep.RECEIPT,
    log:
        "results/logs/tabulate_sweep.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    run:
        from assay.sweep import tabulate

        with RUN.job(log):
            refusal = tabulate.write(SWEEP)
            RUN.flag(refusal)
            # An unmarked receipt makes the next run refuse again.
            for path in set(output) - {refusal and output.receipt}:
                RUN.mark(path, SWEEP.table_recipe(SWEEP.provided))


rule validate_receipt:
    """Recompute the receipt's digests, and keep the verdict."""
    input:
        bound=rules.tabulate_sweep.output,
        receipt=rules.tabulate_sweep.output.receipt,
    output:
        verdict=sweep.VALIDATION,
    log:
        "results/logs/validate_receipt.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=200,
        runtime=5,
    run:
        with RUN.job(log):
            files.write_text(
                output.verdict, f"{receipt.require_valid(input.receipt)}\n"
            )
