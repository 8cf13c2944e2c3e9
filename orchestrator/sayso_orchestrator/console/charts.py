"""Lays out bar charts in percent, so that the SVG fits any width and its text never stretches."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sayso_orchestrator import formats

_FILLED = 0.72
_WIDEST = 5.0
_X_LABELS = 4


class Series(NamedTuple):
    name: str
    tone: str
    values: Sequence[float]


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    tone: str


class Column(NamedTuple):
    x: float
    width: float
    summary: str
    bars: list[Bar]


@dataclass(frozen=True)
class Chart:
    series: Sequence[Series]
    columns: list[Column]
    y_labels: list[str]
    """From the top."""
    x_labels: Mapping[float, str]
    is_empty: bool


def bar_chart(
    labels: Sequence[str],
    series: Sequence[Series],
    spell: Callable[[float], str] = formats.number,
    *,
    stacked: bool = True,
) -> Chart:
    """Lay out a bar chart. Series that are not stacked overlap, so give the tallest first."""
    slices = list(zip(*(part.values for part in series), strict=True))
    peak = max((sum(values) if stacked else max(values) for values in slices), default=0)
    top, slot = _round_top(peak, whole=spell is formats.number), 100 / len(labels)
    width, columns = min(slot * _FILLED, _WIDEST), []
    for place, (label, values) in enumerate(zip(labels, slices, strict=True)):
        bars, floor, x = [], 0.0, round((place + 0.5) * slot - width / 2, 3)
        for part, value in zip(series, values, strict=True):
            if height := formats.percent(value, top):
                bars.append(Bar(x, round(100 - floor - height, 3), round(width, 3), height, part.tone))
            floor += height if stacked else 0
        figures = ", ".join(f"{part.name} {spell(value)}" for part, value in zip(series, values, strict=True))
        columns.append(Column(round(place * slot, 3), round(slot, 3), f"{label}: {figures}", bars))
    every = math.ceil(len(labels) / _X_LABELS)
    marked = {round((at + 0.5) * slot, 3): labels[at] for at in range(every // 2, len(labels), every)}
    return Chart(series, columns, [spell(top), spell(top / 2), "0"], marked, is_empty=not peak)


def _round_top(peak: float, *, whole: bool) -> float:
    """Return the top of the y axis: a round number, at least the peak, whose half is round too."""
    peak = max(peak, 2) if whole or not peak else peak
    power = 10.0 ** math.floor(math.log10(peak))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= peak)
