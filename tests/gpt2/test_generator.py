import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.gpt2 import files
from tests.gpt2.programs import TINY, tool

REFERENCE = json.loads((TINY / "reference.json").read_bytes())
GREEDY = (len(REFERENCE["greedy"]), "--tokens", ",".join(map(str, REFERENCE["prompt"])))


def test_greedy_tokens_are_pytorchs(generate):
    report = generate.report(TINY / "model.safetensors", *GREEDY)
    assert report["tokens"] == REFERENCE["greedy"]
    assert report["load_seconds"] > 0
    assert report["tokens_per_second"] > 0


def test_sampling_follows_the_seed(generate):
    def sample(seed):
        return generate.report(TINY, 20, "--temperature", 1, "--seed", seed)["tokens"]

    assert sample(1) == sample(1) != sample(2)


def test_a_low_temperature_is_greedy(generate):
    assert generate.report(TINY, *GREEDY, "--temperature", 1e-6)["tokens"] == REFERENCE["greedy"]


def test_the_whole_context_can_be_filled(generate):
    assert len(generate.report(TINY, 47)["tokens"]) == 47


def test_without_a_tokenizer_it_prints_ids(generate, tiny):
    (tiny / "vocab.json").unlink()
    ids = [int(word) for word in generate(tiny, *GREEDY).stdout.split()]
    assert ids == REFERENCE["prompt"] + REFERENCE["greedy"]


def test_characters_are_printed_whole_and_escapes_not_at_all(generate):
    assert generate(TINY, 0, "--prompt", "é日本🙂\x1b[2J").stdout == "é日本🙂\ufffd[2J\n"


def test_a_folder_may_have_any_name(generate, tmp_path):
    folder = shutil.copytree(TINY, tmp_path / "modèle [1] 日本")
    assert generate.report(folder, *GREEDY)["tokens"] == REFERENCE["greedy"]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_model_as_transformers_saves_it(check, tiny, dtype):
    tensors = files.read_bf16_tensors(tiny / "model.safetensors")
    saved = {f"transformer.{name}": values.astype(dtype) for name, values in tensors.items()}
    saved["lm_head.weight"] = saved["transformer.wte.weight"].copy()
    saved["transformer.h.0.attn.bias"] = np.ones((1, 1, 48, 48), bool)
    save_file(saved, tiny / "model.safetensors")
    assert check.report("-e", tiny)["passed"]


def test_without_a_config_a_head_has_64_channels(check, tiny):
    (tiny / "config.json").unlink()
    assert check.report("-e", tiny)["passed"]


def test_the_configs_head_count_is_used(check, tiny):
    files.edit_json(tiny / "config.json", n_head=2)
    assert "FAILED logits" in check("-e", tiny, status=1).stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_text_files_as_editors_save_them(generate, tiny, encoding):
    wanted = generate.report(tiny, 4, "--prompt", "in the é")
    for name in ("config.json", "vocab.json", "merges.txt"):
        text = (tiny / name).read_text("utf-8").replace("\n", " \r\n\t\r\n")
        (tiny / name).write_bytes(
            (("\ufeff" if encoding.endswith("be") else "") + text).encode(encoding)
        )
    got = generate.report(tiny, 4, "--prompt", "in the é")
    assert (got["prompt_tokens"], got["tokens"]) == (wanted["prompt_tokens"], wanted["tokens"])


def test_both_precisions_of_llm_cs_format_give_the_same_bits(check, flat):
    tool("export_weights", flat)("--model", TINY, "--output", flat, "--bf16")
    wanted = check.report("-e", TINY)["losses"]
    for name in ("gpt2_124M.bin", "gpt2_124M_bf16.bin"):
        assert check.report("-e", flat / name, "--reference", TINY)["losses"] == wanted


def test_tensors_beyond_4_gib_are_read(generate, tiny):
    path, gap = tiny / "model.safetensors", 5 << 30
    index, data = files.split_safetensors(path)
    for name in index.keys() - {"__metadata__"}:
        index[name]["data_offsets"] = [offset + gap for offset in index[name]["data_offsets"]]
    index["h.0.attn.bias"] = {"dtype": "U8", "shape": [gap], "data_offsets": [0, gap]}
    files.join_safetensors(path, index, b"")
    with path.open("r+b") as file:
        file.seek(gap, 2)  # a hole, which takes no space
        file.write(data)
    try:
        assert generate.report(tiny, *GREEDY)["tokens"] == REFERENCE["greedy"]
    finally:
        path.unlink()
