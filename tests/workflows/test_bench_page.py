"""The report of a sweep, as a real browser lays it out."""

import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.tools import linux_only, need

pytestmark = linux_only

HOSTILE = "</text><img src=x onerror=document.title=1>"
SWEEP = f"""
[bench.s]
axes.size = ["10", "40", "{HOSTILE}"]
metric = "rate"
peer = "half"
repeats = 1
warmup = 0
programs.whole.command = ["sh", "-c", 'echo "buildtool-measure: rate $0"', "{{size}}"]
programs.half.command = ["sh", "-c", 'echo "buildtool-measure: rate $(($0 / 2))"', "{{size}}"]
"""
# Added to a copy of the page, since the page itself has no script.
MEASURE = """<script>onload = () => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.bottom <= b.bottom;
  document.body.textContent = JSON.stringify({
    title: document.title,
    others: all("[src], [href]").length,
    overflows: document.documentElement.scrollWidth > innerWidth,
    clipped: all("svg text").filter(t => !inside(box(t), box(t.closest("svg")))).length,
    bars: all("rect:has(title)", all("svg")[0]).map(bar => box(bar).width),
    rows: all("tr").map(row => all("th, td", row).map(cell => cell.textContent)),
  });
}</script>"""
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
)


def test_the_page_shows_true_bars_and_users_text_as_text(buildtool, tmp_path, own_network):
    browser = [need("chromium"), *FLAGS, "--no-sandbox", f"--user-data-dir={tmp_path}/profile"]
    (tmp_path / "buildtool.toml").write_text(SWEEP)
    report = Path(buildtool("bench", "--json", status=1).json["report"])
    (page := tmp_path / "alone.html").write_text(report.read_text() + MEASURE)
    # The private network has no way out, and in it every user is root.
    shown = subprocess.run(
        [*own_network, *browser, "--window-size=600,800", page.as_uri()],
        env=os.environ | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", shown.stdout, re.DOTALL)[1]))
    assert seen["title"] == "Sweep s"
    assert (seen["others"], seen["overflows"], seen["clipped"]) == (0, False, 0)
    assert [width / seen["bars"][0] for width in seen["bars"]] == pytest.approx(
        [1, 0.5, 4, 2], rel=0.01
    )
    assert seen["rows"][1][:4] == ["whole", "10", "10", "2.00x"]
    assert seen["rows"][3][1] == HOSTILE
