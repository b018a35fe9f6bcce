"""Turn a text into train.bin and val.bin.

The text is split after each blank line, and each piece starts with the end-of-text token. The
first 32,768 tokens, or the first tenth of a short text, are for validation.
"""

from __future__ import annotations

import argparse
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from formats import END_OF_TEXT, TOKENS_MAGIC, BadInput, created, header, run, write
from text_file import read_chunks
from vocabulary import load_tokenizer

VALIDATION_TOKENS = 32768
FEWEST_TOKENS = 20
MOST_TOKENS = 2**31 - 1

# White space after a character that is not: a word starts there, whatever follows.
_LAST_WORD_START = re.compile(r".*\S(?=[ \n])", re.DOTALL)


def pieces(chunks: Iterable[str]) -> Iterator[list[str]]:
    """Batches of texts to encode. A long piece is cut between words, so that memory stays small."""
    rest, start = "", END_OF_TEXT
    for chunk in chunks:
        *whole, rest = (rest + chunk).split("\n\n")
        batch = []
        for piece in whole:
            batch.append(f"{start}{piece}\n\n")
            start = END_OF_TEXT
        if not whole and (words := _LAST_WORD_START.match(rest)):
            batch.append(start + words.group())
            rest, start = rest[words.end() :], ""
        yield batch
    if rest:
        yield [start + rest]


def encode(model: Path, text: Path, out: IO[bytes]) -> int:
    tokenizer = load_tokenizer(model)
    if tokenizer.get_vocab_size() > 1 << 16:
        raise BadInput(f"{model}: has over 65,536 tokens, which token files cannot hold.")
    count = 0
    for batch in pieces(read_chunks(text)):
        ids = [id_ for encoding in tokenizer.encode_batch_fast(batch) for id_ in encoding.ids]
        out.write(np.array(ids, "<u2").tobytes())
        count += len(ids)
        if count > MOST_TOKENS:
            raise BadInput(f"{text}: has over {MOST_TOKENS} tokens. Split it; -i takes a glob.")
    if count < FEWEST_TOKENS:
        raise BadInput(
            f"{text}: has {count} tokens, and {FEWEST_TOKENS} are needed. Use more text."
        )
    return count


def tokenize(model: Path, text: Path, output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=output) as ids:
        count = encode(model, text, ids)
        held_out = min(VALIDATION_TOKENS, count // 10)
        ids.seek(0)
        write(output / "val.bin", [header(TOKENS_MAGIC, 1, held_out), ids.read(2 * held_out)])
        with created(output / "train.bin") as train:
            train.write(header(TOKENS_MAGIC, 1, count - held_out))
            shutil.copyfileobj(ids, train)
    print(f"{count - held_out} tokens in train.bin, {held_out} in val.bin")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="the folder with the tokenizer")
    parser.add_argument("--output", type=Path, required=True, help="the folder to write to")
    parser.add_argument("text", type=Path)
    arguments = parser.parse_args()
    tokenize(arguments.model, arguments.text, arguments.output)


if __name__ == "__main__":
    run(main)
