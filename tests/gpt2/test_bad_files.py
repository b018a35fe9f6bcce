"""A bad file gets status 2 and one line with its name and the cause, within little memory."""

import json
import os
import struct
import sys

import pytest

from tests.gpt2 import files
from tests.gpt2.programs import TINY, TINY_RUN
from tests.support.tools import posix_only


def limit_memory():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))


def assert_refused(program, arguments, path, cause):
    options = {"preexec_fn": limit_memory} if sys.platform == "linux" else {}
    line = program.refusal(*arguments, env={"OMP_NUM_THREADS": "1"}, **options)
    assert path.name in line
    assert cause in line


@pytest.mark.parametrize("kept", [1e-4, 0.01, 0.5, 0.9])
@pytest.mark.parametrize(
    "name",
    [
        "tiny/model.safetensors",
        "tiny/reference_state.bin",
        "tiny/train.bin",
        "tiny/config.json",
        "tiny/vocab.json",
        "tiny/reference.json",
        "flat/gpt2_124M.bin",
        "flat/gpt2_tokenizer.bin",
    ],
)
def test_cut_short(train, check, tiny, flat, tmp_path, name, kept):
    path = tmp_path / name
    os.truncate(path, max(12, int(path.stat().st_size * kept)))
    if "reference" in name:
        assert_refused(check, ["-e", tiny], path, "cut short")
    else:
        arguments = ["-e", path.parent, "-i", tiny / "train.bin", "-t", 19]
        assert_refused(train, arguments, path, "cut short")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><title>404</title>", "a web page"),
        (b"PK\3\4" + bytes(99), "zip archive"),
        (b"GGUF" + bytes(99), "GGUF"),
        (b"Once upon a time", "is text"),
        (files.header(files.TOKENIZER, 2), "is a tokenizer"),
        (bytes(2000), "unknown kind"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("flag", ["-e", "-i"])
def test_of_another_kind(train, tmp_path, flag, content, cause):
    path = tmp_path / "given.bin"
    path.write_bytes(content)
    assert_refused(train, [*TINY_RUN, flag, path], path, cause)


def test_swapped_model_and_tokens(train):
    model, tokens = TINY / "model.safetensors", TINY / "val.bin"
    assert_refused(train, [*TINY_RUN, "-e", tokens], tokens, "is a token file, but a model")
    assert_refused(train, [*TINY_RUN, "-j", model], model, "is a safetensors file, but a token")


def test_missing_or_a_folder(train, tmp_path):
    assert_refused(train, [*TINY_RUN, "-e", "absent"], tmp_path / "absent", "cannot be opened")
    assert_refused(train, [*TINY_RUN, "-e", tmp_path], tmp_path, "has no model.safetensors")
    assert_refused(train, [*TINY_RUN, "-i", tmp_path], tmp_path, "is a folder")


@posix_only
def test_a_pipe_is_not_waited_for(generate, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert_refused(generate, ["fifo"], tmp_path / "fifo", "is a pipe")


@pytest.mark.parametrize(
    ("index", "value", "cause"),
    [
        (1, 4, "version 4, and this program reads version 3 or 5"),
        (1, 5, "is too long"),
        (2, 0, "cannot have 0 positions"),
        (2, 1 << 20, "cut short"),
        (3, 2**31 - 1, "tokens in its vocabulary"),
        (4, -1, "cannot have -1 layers"),
        (4, 1000, "cut short"),
        (5, 0, "cannot have 0 heads"),
        (5, 5, "cannot be split among 5 heads"),
        (6, 2**31 - 1, "channels"),
        (7, 260, "padded vocabulary"),
        (7, 2**31 - 1, "cut short"),
    ],
)
def test_a_flat_models_header(generate, flat, index, value, cause):
    path = flat / "gpt2_124M.bin"
    files.set_header_value(path, index, value)
    assert_refused(generate, [path], path, cause)


@pytest.mark.parametrize(
    ("tensor", "change", "cause"),
    [
        ("wte.weight", {"shape": [2**40, 64]}, "tokens in its vocabulary"),
        ("wte.weight", {"shape": [262, 64]}, "does not fit its shape"),
        ("wte.weight", {"shape": [261 * 64]}, "not a matrix"),
        ("wte.weight", {"shape": [-1, 64]}, "no valid shape"),
        ("h.0.mlp.c_fc.weight", {"shape": [256, 64]}, "(256, 64) instead of (64, 256)"),
        ("ln_f.bias", {"dtype": "I16"}, "F32, F16 or BF16"),
        ("ln_f.bias", {"dtype": "F32"}, "does not fit its shape"),
        ("ln_f.bias", {"data_offsets": [0, 128]}, "overlaps"),
        ("ln_f.bias", {"data_offsets": [2**50, 2**50 + 128]}, "cut short"),
        ("ln_f.bias", {"data_offsets": [128, 0]}, "no valid data_offsets"),
        ("ln_f.bias", "renamed", "has no tensor 'ln_f.bias'"),
        ("h.1.ln_1.weight", "h.7.ln_1.weight", "no place in a GPT-2"),
        ("wte.weight", "model.embed_tokens.weight", "has no tensor 'wte.weight'"),
    ],
)
def test_a_safetensors_index(generate, tiny, tensor, change, cause):
    (tiny / "config.json").unlink()
    path = tiny / "model.safetensors"
    index, data = files.split_safetensors(path)
    if isinstance(change, str):
        index[change] = index.pop(tensor)
    else:
        index[tensor] |= change
    files.join_safetensors(path, index, data)
    assert_refused(generate, [path], path, cause)


def test_an_index_of_impossible_length(generate, tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(struct.pack("<Q", 2**50) + b"{}")
    assert_refused(generate, [path], path, "claims an index")


@pytest.mark.parametrize(
    "change",
    [
        {"n_head": 0},
        {"n_head": 5},
        {"n_head": "1"},
        {"n_head": 1e300},
        {"n_layer": 3},
        {"vocab_size": 50257},
        {"model_type": "llama"},
        {"activation_function": "relu"},
        {"layer_norm_epsilon": 1e-12},
        {"scale_attn_by_inverse_layer_idx": True},
        {"tie_word_embeddings": False},
    ],
    ids=str,
)
def test_a_config_that_does_not_fit(generate, tiny, change):
    files.edit_json(tiny / "config.json", **change)
    assert_refused(generate, [tiny], tiny / "config.json", f"{next(iter(change))} must be")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[1]", "an object must start"),
        (b'{"n_head": 1,}', "at byte 13"),
        (b'{"a": "\\ud800"}', "not valid Unicode"),
        (b'{"a": "caf\xe9"}', "not UTF-8"),
        (b'{"a":' + b"[" * 100_000, "nested too deeply"),
        (b'{"a":[' + b"0," * 5_000_000 + b"0]}", "too many values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_config_that_is_not_json(generate, tiny, content, cause):
    (tiny / "config.json").write_bytes(content)
    assert_refused(generate, [tiny], tiny / "config.json", cause)


def test_a_huge_config_is_not_read(generate, tiny):
    os.truncate(tiny / "config.json", 1 << 30)
    assert_refused(generate, [tiny], tiny / "config.json", "32 MiB at most")
    (tiny / "config.json").unlink()


@pytest.mark.parametrize(
    ("index", "value", "cause"),
    [
        (1, 7, "version 7"),
        (2, -5, "cannot have -5 tokens"),
        (2, 2**31 - 1, "cut short"),
        (2, 100, "too long"),
        (256 + 600, 261, "token 1200 has the id 261"),
    ],
)
def test_a_token_file(train, tiny, index, value, cause):
    path = tiny / "train.bin"
    files.set_header_value(path, index, value)
    assert_refused(train, [*TINY_RUN, "-i", path, "-x", 1], path, cause)


def test_too_few_tokens(train, tmp_path):
    path = files.write_tokens(tmp_path / "few.bin", range(76))
    assert_refused(train, [*TINY_RUN, "-i", path], path, "has 76 tokens, and one batch needs 77")


@pytest.mark.parametrize(
    ("index", "value", "cause"),
    [(2, 2**31 - 1, "cannot run"), (3, 18, "another model"), (4, 0, "sums"), (256, 261, "id 261")],
)
def test_a_reference(check, tiny, index, value, cause):
    path = tiny / "reference_state.bin"
    files.set_header_value(path, index, value)
    assert_refused(check, ["-e", tiny], path, cause)


def test_a_tokenizer(generate, tiny, flat):
    merges, vocab = tiny / "merges.txt", tiny / "vocab.json"
    lines = merges.read_bytes().splitlines(keepends=True)
    merges.write_bytes(b"".join(lines[:-1]))
    assert_refused(generate, [tiny], merges, "cut short")
    merges.write_bytes(b"".join([*lines, b"x y\n"]))
    assert_refused(generate, [tiny], merges, "'x y' does not fit")
    files.edit_json(vocab, he=2**40)
    assert_refused(generate, [tiny], vocab, "needs an id of its own")
    vocab.write_text(json.dumps({"a": 0}))
    assert_refused(generate, [tiny], vocab, "no token for the byte 0")
    files.set_header_value(flat / "gpt2_tokenizer.bin", 2, 2**31 - 1)
    assert_refused(generate, [flat], flat / "gpt2_tokenizer.bin", "cannot have")
