"""Write gpt2/io/character_runs.inc: which characters GPT-2's word splitter tells apart.

The classes are read off the `tokenizers` library, so the programs follow its Unicode version.
"""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path

from tokenizers.pre_tokenizers import ByteLevel

OTHER, LETTER, NUMBER, SPACE = range(4)
_SPLITTER = ByteLevel(add_prefix_space=False)


def character_class(code_point: int) -> int:
    """A character is in the class of whichever one it forms a word with."""
    if not 0xD800 <= code_point <= 0xDFFF:
        for kind, known in ((OTHER, "!"), (LETTER, "a"), (NUMBER, "1"), (SPACE, "\t")):
            if len(_SPLITTER.pre_tokenize_str(known + chr(code_point))) == 1:
                return kind
    return OTHER


def main() -> None:
    runs: list[int] = []
    for code_point in range(sys.maxunicode + 1):
        kind = character_class(code_point)
        if not runs or runs[-1] & 3 != kind:
            runs.append(code_point << 2 | kind)
    table = textwrap.fill(" ".join(f"{run:#x}," for run in runs), 100)
    target = Path(__file__).parents[1] / "io" / "character_runs.inc"
    target.write_bytes(f"// Written by gpt2/tools/make_character_runs.py.\n{table}\n".encode())


if __name__ == "__main__":
    main()
