"""Write a Hugging Face GPT-2 in llm.c's formats: gpt2_124M.bin and gpt2_tokenizer.bin."""

from __future__ import annotations

import argparse
from pathlib import Path

from formats import END_OF_TEXT, MODEL_MAGIC, TOKENIZER_MAGIC, BadInput, created, header, run, write
from vocabulary import byte_spellings, read_vocabulary
from weights import in_flat_order, read_model, to_bf16


def flat_tokenizer(model: Path) -> list[bytes]:
    ids, _ = read_vocabulary(model)
    byte_of = {spelling: bytes([byte]) for byte, spelling in enumerate(byte_spellings())}
    pieces = [header(TOKENIZER_MAGIC, 2, len(ids), ids[END_OF_TEXT])]
    for spelling in sorted(ids, key=ids.__getitem__):
        token = b"".join(byte_of.get(letter) or letter.encode() for letter in spelling)
        if len(token) > 255:
            raise BadInput(f"{model}: token {ids[spelling]} is over the format's 255 bytes.")
        pieces.append(bytes([len(token)]) + token)
    return pieces


def export(model: Path, output: Path, *, bf16: bool) -> None:
    tokenizer = flat_tokenizer(model)
    shape, tensors = read_model(model)
    sizes = (shape.n_positions, shape.vocab_size, shape.n_layer, shape.n_head, shape.n_embd)
    with created(output / ("gpt2_124M_bf16.bin" if bf16 else "gpt2_124M.bin")) as file:
        file.write(header(MODEL_MAGIC, 5 if bf16 else 3, *sizes, shape.padded_vocab))
        for values in in_flat_order(shape, tensors, pad=True):
            file.write(to_bf16(values).data if bf16 else values.data)
    write(output / "gpt2_tokenizer.bin", tokenizer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a Hugging Face model's folder")
    parser.add_argument("--output", type=Path, required=True, help="the folder to write to")
    parser.add_argument("--bf16", action="store_true", help="write gpt2_124M_bf16.bin instead")
    arguments = parser.parse_args()
    export(arguments.model, arguments.output, bf16=arguments.bf16)


if __name__ == "__main__":
    run(main)
