"""The look that all charts share, and how one gets into the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

INK, MUTED, RULE = "#1c2430", "#5d6878", "#d5dae1"
BLUE, ORANGE, GREEN, RED, PURPLE = "#1f66ad", "#d9730d", "#17805c", "#b8322c", "#7a52b3"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, "#b0487d", "#2a95a8", "#8a6d1c", MUTED)
WIDTH = 10.0  # inches; the page scales it to its column

_STYLE = Path(__file__).parent / "templates" / "charts.mplstyle"


@dataclass(frozen=True)
class Chart:
    """An SVG as a data URL. Inside an <img>, nothing in it can run or load."""

    url: str
    description: str


@contextmanager
def style() -> Iterator[None]:
    """Draw in the report's style, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def figure(height: float) -> Figure:
    """A page-wide figure that is not registered with pyplot, and so needs no display."""
    return Figure(figsize=(WIDTH, height), layout="constrained")


def finish(drawing: Figure, description: str) -> Chart:
    """Render a figure. The description is its text alternative."""
    svg = io.BytesIO()
    drawing.savefig(svg, format="svg", metadata={"Date": None})
    url = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return Chart(url, description)


def label(text: str, width: int = 26) -> str:
    """Shorten a name for an axis, without the control characters that XML forbids."""
    plain = "".join(filter(str.isprintable, text))
    return plain if len(plain) <= width else plain[: width - 1] + "…"


def color(index: int) -> str:
    """The color of the series with this index."""
    return SERIES[index % len(SERIES)]


def spread(count: int, width: float = 0.22) -> list[float]:
    """Offsets that keep equal values from hiding each other."""
    step = min(0.08, 2 * width / max(count - 1, 1))
    return [(index - (count - 1) / 2) * step for index in range(count)]
