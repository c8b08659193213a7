"""The integration case: raw exports, and what each stage of `make pipeline` makes of them."""

from dataclasses import replace

from verify import limits, oracle
from verify.case import HERE, Case
from verify.cases.normalizer import messy_row, row, table
from verify.draw import Draw


def stages(draw: Draw) -> tuple[Case, list[Case]]:
    """The run, which checks only the exit code, and a case for each stage's files."""
    as_of = draw.day("2023-06-01", "2024-12-31")
    ids = [draw.id() for _ in range(50)]
    exports = {
        # The last row ties in all the files, so their order decides its winner.
        name: [
            *(messy_row(draw, id=draw.choice(ids)) for _ in range(draw.randint(50, 70))),
            row(draw, amount="0"),
            row(draw, id="tied", date=as_of),
        ]
        for name in ("east", "north", "west")
    }
    normalized = {name: oracle.normalize(rows) for name, rows in exports.items()}
    screened = {name: oracle.screen(records, as_of) for name, records in normalized.items()}
    merged = oracle.merge(record for clean, _ in screened.values() for record in clean)
    run = Case(
        "pipeline: runs",
        [f"RAW={HERE}raw", f"OUT={HERE}out", f"AS_OF={as_of}"],
        {f"raw/{name}.csv": table(rows) for name, rows in exports.items()},
        header=",".join(oracle.COLUMNS) + "\n",
        budget_s=limits.PIPELINE_S,
    )
    outputs = {
        "normalized": {f"out/normalized/{name}.jsonl": lines for name, lines in normalized.items()},
        "screened": {
            f"out/{folder}/{name}.jsonl": lines
            for name, both in screened.items()
            for folder, lines in zip(("clean", "quarantine"), both, strict=True)
        },
        "merged": {"out/merged.jsonl": merged},
        "report": {"out/report.json": [oracle.summarize(merged)]},
    }
    return run, [
        replace(run, rule=f"pipeline: {stage}", outputs=files, one_document=stage == "report")
        for stage, files in outputs.items()
    ]
