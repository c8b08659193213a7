"""The sweep's section: the grid as heat maps, and the spread of each cell's timings."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from assay import files, tables
from assay.report import charts
from assay.report.section import Headline, Section
from assay.status import Status
from assay.sweep import closing

MAX_LABELLED_SIDE = 7
MAX_SPREAD_CELLS = 60
MAX_DOTS = 40
MAX_TABLE_ROWS = 400

_MAPS = (
    ("mean_fitness", "Mean best fitness", "{:.3f}", charts.GREEN),
    ("mean_evaluations", "Mean evaluations", "{:,.0f}", charts.PURPLE),
    ("median_ms", "Median time (ms)", "{:,.1f}", charts.BLUE),
)


@dataclass(frozen=True)
class Cell:
    """One point of the grid: its row of summary.csv, and its searches' timings."""

    generations: int
    population: int
    figures: dict[str, float | None]
    timings: list[float]


def section(results: Path) -> Section:
    """Read results/tpot2."""
    searches: list[dict[str, Any]] = tables.read_parquet(results / "tpot2" / "trials.parquet")
    cells = _cells(results / "tpot2" / "summary.csv", searches)
    blocked = [search for search in searches if search["blocked"]]
    observed = len(searches) - len(blocked)
    best = max((s["best_fitness"] for s in searches if s["best_fitness"] is not None), default=None)
    return Section(
        status=Status.BLOCKED if not observed else Status.PARTIAL if blocked else Status.ADMITTED,
        findings=closing.findings(results),
        headlines=[
            Headline(Status.UNKNOWN if best is None else f"{best:.3f}", "best fitness"),
            Headline(f"{observed:,} of {len(searches):,}", "searches observed"),
        ],
        context={
            "subject": searches[0]["subject"],
            "cells": cells[:MAX_TABLE_ROWS],
            "cell_count": len(cells),
            "blocked": blocked[:MAX_TABLE_ROWS],
            "heat_maps": _heat_maps(cells) if observed else None,
            "spreads": _spreads(cells[:MAX_SPREAD_CELLS]) if observed else None,
            "spread_count": min(len(cells), MAX_SPREAD_CELLS),
        },
    )


def _cells(summary: Path, searches: list[dict[str, Any]]) -> list[Cell]:
    timings: dict[tuple[int, int], list[float]] = {}
    for search in searches:
        if not search["blocked"] and search["elapsed_ms"] is not None:
            place = search["generations"], search["population"]
            timings.setdefault(place, []).append(search["elapsed_ms"])
    cells = []
    for row in csv.DictReader(files.read_text(summary).splitlines()):
        place = int(row["generations"]), int(row["population"])
        figures = {name: _number(text) for name, text in row.items()}
        cells.append(Cell(*place, figures, timings.get(place, [])))
    return cells


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _heat_maps(cells: list[Cell]) -> charts.Chart:
    generations = sorted({cell.generations for cell in cells})
    populations = sorted({cell.population for cell in cells})
    by_place = {(cell.generations, cell.population): cell.figures for cell in cells}
    drawing = charts.figure(min(1.1 + 0.5 * len(generations), 4.2))
    for axes, (name, title, spelling, hue) in zip(drawing.subplots(1, 3), _MAPS, strict=True):
        grid = [[by_place[g, p][name] for p in populations] for g in generations]
        _heat_map(axes, grid, spelling, hue)
        axes.set(title=title, xlabel="population", ylabel="generations")
        for axis, values in ((axes.xaxis, populations), (axes.yaxis, generations)):
            shown = range(0, len(values), math.ceil(len(values) / MAX_LABELLED_SIDE))
            axis.set_ticks([index + 0.5 for index in shown], [str(values[i]) for i in shown])
    return charts.finish(drawing, "Heat maps of fitness, evaluations and time over the grid")


def _heat_map(axes: Axes, grid: list[list[float | None]], spelling: str, hue: str) -> None:
    known = [value for row in grid for value in row if value is not None]
    # From zero, so that noise between near-equal cells is not painted as a contrast.
    low, high = min([0, *known]), max(known, default=1) or 1
    labelled = max(len(grid), len(grid[0])) <= MAX_LABELLED_SIDE
    mesh = axes.pcolormesh(
        [[math.nan if value is None else value for value in row] for row in grid],
        cmap=LinearSegmentedColormap.from_list("", ["#f6f8fa", hue]).with_extremes(bad="#d9dce1"),
        vmin=low,
        vmax=high,
        edgecolors="white",
        linewidth=1.5 if labelled else 0,
        rasterized=not labelled,
    )
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelcolor=charts.MUTED)
    if not labelled:
        axes.figure.colorbar(mesh, ax=axes)
        return
    for y, row in enumerate(grid):
        for x, value in enumerate(row):
            dark = value is not None and value - low > 0.65 * (high - low)
            text = Status.UNKNOWN if value is None else spelling.format(value)
            ink = "white" if dark else charts.INK
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=ink, fontsize=9)


def _spreads(cells: list[Cell]) -> charts.Chart:
    drawing = charts.figure(2.7)
    axes = drawing.subplots()
    for x, cell in enumerate(cells):
        if not cell.timings:
            continue
        low, high = min(cell.timings), max(cell.timings)
        dots = cell.timings[:MAX_DOTS]
        places = [x + offset for offset in charts.spread(len(dots))]
        axes.vlines(x, low, high, color=charts.RULE, linewidth=1)
        axes.plot(places, dots, "o", color=charts.BLUE, alpha=0.55, markersize=4.5, mew=0)
        axes.hlines(cell.figures["median_ms"] or 0, x - 0.3, x + 0.3, color=charts.INK)
    names = [f"{cell.generations} \N{MULTIPLICATION SIGN} {cell.population}" for cell in cells]
    axes.set_xticks(range(len(cells)), names, rotation=90 if len(cells) > 12 else 0)
    axes.set(xlabel="generations \N{MULTIPLICATION SIGN} population", ylabel="elapsed (ms)")
    axes.set(xlim=(-0.6, len(cells) - 0.4), ylim=(0, axes.get_ylim()[1] * 1.05))
    axes.grid(axis="y")
    return charts.finish(drawing, "The time of each search, by cell of the grid")
