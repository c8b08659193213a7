import os

from assay import layout
from assay.report.harnesses import fingerprint

REPORT = "results/report.html"


report: "../report/workflow.rst"


def asked_beside_report(_):
    """What else this run is to make. Waiting for nothing more, the report cannot start a session."""
    asked = set(workflow.dag_settings.targets) or {"all"}
    wanted = []
    for target in sorted(asked - {"write_report"}):
        if target == "all":
            wanted += TARGETS
        elif workflow.is_rule(target):
            wanted += (
                workflow.get_rule(target).output or workflow.get_rule(target).input
            )
        else:
            wanted.append(os.path.relpath(target))
    return [path for path in wanted if path != REPORT]


def refresh_report():
    from assay.report import page

    sources = fingerprint(layout.RESULTS)
    page.write(layout.RESULTS, Path(REPORT))
    RUN.mark(REPORT, sources)


def report_summary():
    """A failed job keeps write_report from running, but must not leave an old page standing."""
    if not RUN.planned("write_report"):
        return []
    try:
        if RUN.stale(REPORT, fingerprint(layout.RESULTS)):
            refresh_report()
    except OSError as error:
        return [f"{REPORT} could not be written: {error}"]
    return [f"Report: {REPORT}"]


rule write_report:
    """Write one offline page over whichever harnesses have results."""
    input:
        asked_beside_report,
        lambda _: RUN.stale(REPORT, fingerprint(layout.RESULTS)),
    output:
        page=report(REPORT, caption="../report/page.rst", category="Findings"),
    log:
        "results/logs/write_report.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=600,
        runtime=10,
    run:
        with RUN.job(log):
            refresh_report()


TARGETS.append(REPORT)
RUN.summaries.append(report_summary)
