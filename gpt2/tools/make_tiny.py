"""Write the smoke suite's fixture: a tiny model, its tokenizer, token files and reference."""

from __future__ import annotations

import argparse
from pathlib import Path

import torch
from formats import END_OF_TEXT, run, write, write_json
from make_reference import PASSAGE, passage_ids, write_reference
from tokenize_text import tokenize
from torch_model import Model
from vocabulary import byte_spellings
from weights import Shape, random_tensors, write_model

# The vocabulary and the sequences end in the middle of a vector.
SHAPE = Shape(n_layer=2, n_head=1, n_embd=64, vocab_size=261, n_positions=48)
BATCH, TIME = 4, 19
MERGES = ("Ġ t", "h e", "Ġt he", "i n")
GRADIENT_SUMS = 1021


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "tests" / "tiny")
    output = parser.parse_args().output

    tokens = [*byte_spellings(), *(merge.replace(" ", "") for merge in MERGES), END_OF_TEXT]
    write_json(output / "vocab.json", {token: id_ for id_, token in enumerate(tokens)})
    write(output / "merges.txt", (f"{line}\n".encode() for line in ("#version: 0.2", *MERGES)))
    tokenize(output, PASSAGE, output)

    tensors = random_tensors(SHAPE, seed=0)
    write_model(output, SHAPE, tensors)
    ids = torch.tensor(passage_ids(output, BATCH * TIME + 1))
    write_reference(output, Model(SHAPE, tensors), ids, BATCH, 1e-3, GRADIENT_SUMS)


if __name__ == "__main__":
    run(main)
