"""Run `true` once for each cell of a sweep, and print the milliseconds that a cell took."""

import argparse
import tempfile
from pathlib import Path

from stopwatch import BUILDTOOL, seconds_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=["buildtool", "shell"])
    parser.add_argument("cells", type=int)
    arguments = parser.parse_args()
    manifest = (
        f"[bench.s]\naxes.n = {list(range(arguments.cells))}\nrepeats = 1\nwarmup = 0\n"
        'programs.p.command = ["/bin/true", "{n}"]\n'
    )
    loop = f"for n in $(seq {arguments.cells}); do /bin/true $n > $n.log; done"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "buildtool.toml").write_text(manifest)
        command = [*BUILDTOOL, "bench"] if arguments.tool == "buildtool" else ["sh", "-c", loop]
        seconds = seconds_of([command], Path(folder))
    print(f"buildtool-measure: ms_a_cell {1000 * seconds / arguments.cells}")


if __name__ == "__main__":
    main()
