"""A build's timeline as one HTML page that needs no other file, script or network."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from buildtool.record.timings import TimedStep, Timings
from buildtool.redact import redact
from buildtool.report import timings_table
from buildtool.report.svg import escape, round_step
from buildtool.report.timings_table import memory, remark, seconds

_MOST_TICKS = 6
_STYLE = """
body { font: 15px/1.45 sans-serif; color: #111; background: #fff; margin: 2rem auto;
       padding: 0 1rem; max-width: 75rem; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1rem; }
dt { color: #555; }
dd { margin: 0; overflow-wrap: anywhere; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd; text-align: left; }
td:first-child { overflow-wrap: anywhere; }
#timeline { width: 100%; table-layout: fixed; font-size: 13px; }
#timeline :is(th, td) { padding: .1rem .3rem; }
#timeline :is(th, td):is(:nth-child(2), :nth-child(3)) { text-align: right; width: 5rem; }
#timeline th:first-child { width: 26%; }
#timeline tr:hover { background: #f3f3f3; }
thead th { position: sticky; top: 0; background: #fff; z-index: 1; }
.track { position: relative; height: 1.1rem; }
.track > * { position: absolute; top: 0; bottom: 0; }
.track span { border-left: 1px solid #999; padding-left: 2px; font-weight: normal;
              white-space: nowrap; }
.bar, .wait { min-width: 1px; }
.key { display: inline-block; width: 1.5rem; height: .8rem; margin: 0 .3rem 0 .8rem; }
.bar { background: #56b4e9; }
.bar.critical { background: #d55e00; }
.wait { background: repeating-linear-gradient(135deg, #999 0 2px, #fff 2px 5px); }
"""
_KEY = (
    '<p>Each row is one step.<i class="key bar"></i>running<i class="key bar critical"></i>'
    'on the critical path<i class="key wait"></i>waiting for memory</p>'
)


def _text(text: str) -> str:
    return escape(redact(text))


def _table(name: str, title: str, steps: Iterable[TimedStep]) -> Iterator[str]:
    yield f'<h2>{title}</h2>\n<table id="{name}">'
    for number, row in enumerate(timings_table.rows(steps)):
        tag = "td" if number else "th"
        yield "<tr>" + "".join(f"<{tag}>{_text(text)}</{tag}>" for text in row) + "</tr>"
    yield "</table>"


def _ticks(length: float) -> Iterator[str]:
    """Mark round times. The last tenth has no room for a label."""
    gap = round_step(length / _MOST_TICKS)
    for number in range(math.floor(0.85 * length / gap) + 1):
        yield f'<span style="left:{number * gap / length:.3%}">{number * gap:g} s</span>'


def _timeline(timings: Timings) -> Iterator[str]:
    length = max(0.01, timings.seconds, *(step.end for step in timings.steps))
    critical = set(timings.critical_path)

    def bar(style: str, start: float, duration: float) -> str:
        place = f"left:{start / length:.3%};width:{duration / length:.3%}"
        return f'<div class="{style}" style="{place}"></div>'

    yield f'<h2>Timeline</h2>\n{_KEY}\n<table id="timeline">'
    yield "<thead><tr><th>Step</th><th>Time</th><th>Memory</th>"
    yield f'<th><div class="track">{"".join(_ticks(length))}</div></th></tr></thead>'
    for step in timings.steps:
        waited = step.waited_seconds
        bars = bar("wait", step.start, waited) if waited else ""
        bars += bar(
            "bar critical" if step in critical else "bar", step.start + waited, step.seconds
        )
        tip = ", ".join(filter(None, (step.kind, step.output, remark(step))))
        yield (
            f'<tr title="{_text(tip)}"><td>{_text(step.name)}</td><td>{seconds(step.seconds)}</td>'
            f'<td>{memory(step.peak_bytes)}</td><td><div class="track">{bars}</div></td></tr>'
        )
    yield "</table>"


def render(timings: Timings) -> str:
    facts = timings_table.facts(timings)
    lines = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Build timings</title>\n<style>{_STYLE}</style>\n<h1>Build timings</h1>",
        "<dl>",
        *(f"<dt>{label}</dt><dd>{_text(text)}</dd>" for label, text in facts),
        "</dl>",
        *_table("slowest", "Slowest steps", timings.slowest),
        *_table("critical", "Critical path", timings.critical_path),
        *_timeline(timings),
        "</html>\n",
    ]
    return "\n".join(lines)
