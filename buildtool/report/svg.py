"""What charts share: the frame, the colours, round ticks and safe text."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Iterable

WIDTH = 860
LETTER = 7  # the width of an average letter
BAD = "#b00020"
# Told apart under the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")


def escape(text: str) -> str:
    """Escape text for HTML or XML, which has no way to write most control characters."""
    return html.escape(re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]", "\ufffd", text))


def shortened(label: str, longest: int) -> str:
    return label if len(label) <= longest else f"{label[: longest - 1]}\u2026"


def round_step(least: float) -> float:
    """Return the first of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next((power * factor for factor in (1, 2, 5) if power * factor >= least), power * 10)


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{style}>{escape(content)}</text>'


def chart(title: str, height: float, shapes: Iterable[str]) -> str:
    """Put shapes under a title, in a picture that can stand alone or in a page."""
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" '
            f'aria-label="{escape(title)}" font-family="sans-serif" font-size="12" fill="#111">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            text(12, 20, title, ' font-size="15" font-weight="600"'),
            *shapes,
            "</svg>\n",
        ]
    )
