"""A model folder's tokenizer."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from formats import END_OF_TEXT, BadInput, read_json
from text_file import read_chunks


def byte_spellings() -> list[str]:
    """How Hugging Face's files spell each byte: as itself if printable, else from U+0100 on."""
    unprintable = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return [chr(256 + unprintable.index(b) if b in unprintable else b) for b in range(256)]


def read_vocabulary(folder: Path) -> tuple[dict[str, int], list[tuple[str, ...]]]:
    """The id of each spelt token, and the merges in order."""
    path = folder / "vocab.json"
    ids: Any
    merges: Any
    if path.exists() and (folder / "merges.txt").exists():
        ids = read_json(path)
        text = "".join(read_chunks(folder / "merges.txt"))
        lines = [line.rstrip(" \t") for line in text.split("\n")]
        merges = [line for line in lines[lines[0].startswith("#version") :] if line]
    elif (path := folder / "tokenizer.json").exists():
        model = read_json(path).get("model")
        ids, merges = (model.get("vocab"), model.get("merges")) if type(model) is dict else ({}, [])
    else:
        raise BadInput(
            f"{folder}: has neither vocab.json and merges.txt nor tokenizer.json. "
            "Name a Hugging Face model's folder."
        )
    try:
        pairs = [tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in merges]
        valid = (
            sorted(ids.values()) == list(range(len(ids)))
            and all(token in ids for token in (END_OF_TEXT, *byte_spellings()))
            and all(left in ids and right in ids and left + right in ids for left, right in pairs)
        )
    except (AttributeError, TypeError, ValueError):
        valid = False
    if not valid:
        raise BadInput(
            f"{path}: is not a whole byte-level vocabulary with {END_OF_TEXT} and its merges. "
            "Fetch the model's tokenizer again."
        )
    return ids, pairs


def load_tokenizer(folder: Path) -> Any:
    """A `tokenizers.Tokenizer`."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.BPE(*read_vocabulary(folder)))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens([END_OF_TEXT])
    return tokenizer
