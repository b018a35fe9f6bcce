"""A sweep's figures as lines over a numeric axis, one for each program and each other value."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from buildtool.config.bench import PROGRAM
from buildtool.record.bench import OK, BenchCell
from buildtool.report import svg
from buildtool.report.bench_table import figure, varying_axes

_DASHES = ("none", "7 4")
_MOST_LINES = len(svg.COLOURS) * len(_DASHES)
_MOST_DOTS = 200
_LEFT, _RIGHT, _TOP, _BOTTOM, _INSET = 100, svg.WIDTH - 50, 56, 320, 24
_NUMBER = r"[+-]?(?:[0-9]{1,15}(?:\.[0-9]{0,15})?|\.[0-9]{1,15})(?:[eE][+-]?[0-9]{1,2})?"
# The numbers of these are names, with nothing between them.
_NO_QUANTITIES = ("cuda.arch", "cuda.version", PROGRAM)
_MIDDLE = ' text-anchor="middle"'

Value = Callable[[BenchCell], float | None]


class Lines(NamedTuple):
    """These are a sweep's cells along one numeric axis, in order, under each line's label."""

    axis: str
    cells: Mapping[str, Sequence[BenchCell]]


def _is_numeric(values: set[str]) -> bool:
    is_numeric = all(re.fullmatch(_NUMBER, value) for value in values)
    return is_numeric and 1 < len({*map(float, values)}) == len(values)


def lines_of(cells: Sequence[BenchCell]) -> Lines | None:
    """Use the numeric axis with the most values. Return None if bars would be clearer."""
    axes = varying_axes(cells)
    values = {name: {cell.axes[name] for cell in cells} for name in axes}
    numeric = [name for name in axes if name not in _NO_QUANTITIES and _is_numeric(values[name])]
    if not numeric:
        return None
    axis = max(numeric, key=lambda name: len(values[name]))
    lines: dict[str, list[BenchCell]] = {}
    for cell in cells:
        others = (f"{name}={cell.axes[name]}" for name in axes if name not in (axis, PROGRAM))
        lines.setdefault("  ".join([cell.axes[PROGRAM], *others]), []).append(cell)
    for line in lines.values():
        line.sort(key=lambda cell: float(cell.axes[axis]))
    return Lines(axis, lines) if len(lines) <= _MOST_LINES else None


def _spread_out(numbers: Sequence[float]) -> list[float]:
    return [(number - numbers[0]) / (numbers[-1] - numbers[0] or 1) for number in numbers]


def _places(values: set[str]) -> tuple[dict[str, float], bool]:
    """Return each value's x, and whether the scale is logarithmic, as it is for 1, 2, 4, 8."""
    names = sorted(values, key=float)
    numbers = [float(name) for name in names]
    linear = _spread_out(numbers)
    logarithmic = _spread_out([*map(math.log, numbers)]) if numbers[0] > 0 else linear
    gaps = [max(b - a for a, b in itertools.pairwise(each)) for each in (logarithmic, linear)]
    is_logarithmic = numbers[-1] >= 8 * numbers[0] and gaps[0] < gaps[1]
    left, room = _LEFT + _INSET, _RIGHT - _LEFT - 2 * _INSET
    shares = zip(names, logarithmic if is_logarithmic else linear, strict=True)
    return {name: left + share * room for name, share in shares}, is_logarithmic


def _ticks(amounts: Sequence[float]) -> list[float]:
    """Return round numbers that span zero and all the amounts."""
    low, high = min([0, *amounts]), max([0, *amounts])
    step = svg.round_step(high / 5 - low / 5 if high - low > 1e-300 else 1)
    first = math.floor(low / step)
    return [step * count for count in range(first, max(first + 1, math.ceil(high / step)) + 1)]


class _Canvas:
    """This knows where in the picture each cell and each amount belongs."""

    def __init__(self, axis: str, cells: Sequence[BenchCell], amounts: Sequence[float]) -> None:
        self._axis = axis
        self._places, self._is_logarithmic = _places({cell.axes[axis] for cell in cells})
        self._ticks = _ticks(amounts)

    def x(self, cell: BenchCell) -> float:
        return round(self._places[cell.axes[self._axis]], 1)

    def y(self, amount: float | None) -> float:
        low, high = self._ticks[0], self._ticks[-1]
        return round(_BOTTOM - ((amount or 0) - low) / (high - low) * (_BOTTOM - _TOP), 1)

    def axes(self) -> Iterator[str]:
        for tick in self._ticks:
            colour = "#ddd" if tick else "#777"
            yield f'<path d="M{_LEFT} {self.y(tick)}H{_RIGHT}" stroke="{colour}"/>'
            label = figure(tick) if abs(tick) < 1e9 else f"{tick:.3g}"
            yield svg.text(_LEFT - 8, self.y(tick) + 4, label, ' text-anchor="end"')
        free = 0.0
        for name, x in self._places.items():
            label = svg.shortened(name, 14)
            if x - (half := (len(label) + 2) * svg.LETTER / 2) >= free:
                free = x + half
                yield f'<path d="M{x:.1f} {_BOTTOM}v5" stroke="#777"/>'
                yield svg.text(x, _BOTTOM + 20, label, _MIDDLE)
        title = svg.shortened(self._axis, 60) + " (logarithmic)" * self._is_logarithmic
        yield svg.text((_LEFT + _RIGHT) / 2, _BOTTOM + 40, title, _MIDDLE)

    def marks(self, cell: BenchCell, amount: float | None, colour: str) -> Iterator[str]:
        x = self.x(cell)
        if amount is not None:
            title = f"<title>{svg.escape(f'{cell.name}: {figure(amount)}')}</title>"
            yield f'<circle cx="{x}" cy="{self.y(amount)}" r="3.5" fill="{colour}">{title}</circle>'
        elif cell.status != OK:
            title = f"<title>{svg.escape(f'{cell.name}: {cell.status}')}</title>"
            cross = f"M{x - 4:.1f} {_BOTTOM - 13}l8 8m0 -8l-8 8"
            pen = f'stroke="{colour}" stroke-width="2"'
            yield f'<path class="lost" d="{cross}" {pen}>{title}</path>'

    def ring(self, best: BenchCell) -> Iterator[str]:
        x, y = self.x(best), self.y(best.median)
        yield f'<circle class="best" cx="{x}" cy="{y}" r="8" fill="none" stroke="#111"/>'
        style = f'{_MIDDLE} font-weight="600" stroke="#fff" stroke-width="3" paint-order="stroke"'
        yield svg.text(x, y - 14, f"best: {figure(best.median or 0)}", style)


def line_plot(
    lines: Lines, title: str, value: Value, *, is_metric: bool, best: BenchCell | None
) -> str:
    """Draw the lines. One is broken where a cell has no figure. The metric also has its range."""
    cells = [cell for line in lines.cells.values() for cell in line]
    ranged = [cell for cell in cells if is_metric and cell.status == OK]
    amounts = [*map(value, cells), *(end for c in ranged for end in (c.minimum, c.maximum))]
    canvas = _Canvas(lines.axis, cells, [amount for amount in amounts if amount is not None])
    shapes, row = list(canvas.axes()), _BOTTOM + 44
    styles = itertools.product(_DASHES, svg.COLOURS)
    for (label, line), (dashes, colour) in zip(lines.cells.items(), styles, strict=False):
        pen = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        for has_figures, stretch in itertools.groupby(line, lambda cell: value(cell) is not None):
            if has_figures:
                points = " ".join(f"{canvas.x(cell)},{canvas.y(value(cell))}" for cell in stretch)
                shapes.append(f'<polyline points="{points}" {pen}/>')
        for cell in line if len(cells) <= _MOST_DOTS else ():
            if is_metric and cell.status == OK:
                span = f"M{canvas.x(cell)} {canvas.y(cell.minimum)}V{canvas.y(cell.maximum)}"
                shapes.append(f'<path d="{span}" stroke="{colour}"/>')
            shapes += canvas.marks(cell, value(cell), colour)
        row += 18
        shapes.append(f'<path d="M{_LEFT} {row - 4}h28" {pen}/>')
        shapes.append(svg.text(_LEFT + 36, row, svg.shortened(label, 90)))
    if any(cell.status != OK for cell in cells):
        row += 18
        shapes.append(svg.text(_LEFT, row, "A cross or a gap is a cell with no figure."))
    return svg.chart(title, row + 12, [*shapes, *(canvas.ring(best) if best else ())])
