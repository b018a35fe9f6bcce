"""GPT-2 124M itself, against transformers."""

import json
import os
from pathlib import Path

import pytest

from tests.gpt2.programs import TOOLS, tool

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def model(project):
    if folder := os.environ.get("GPT2_MODEL_DIR"):
        return Path(folder)
    return Path(project("fetch", "gpt2-124m", "--json").json["assets"]["gpt2-124m"])


@pytest.mark.parametrize(
    "prompt", ["The lighthouse keeper wrote in her diary:", "def naïve_sum(xs):\n    # 合計 🙂\n"]
)
def test_greedy_tokens_equal_transformers(generate, model, tmp_path, prompt):
    pytest.importorskip("transformers")
    wanted = json.loads(tool("peer_cpu_generate", tmp_path)(model, 32, "--prompt", prompt).lines[0])
    assert generate.report(model / "model.safetensors", 32, "--prompt", prompt)["tokens"] == wanted


def test_each_form_of_the_tokenizer_equals_the_librarys(generate, model, tmp_path):
    from tokenizers import Tokenizer

    tool("export_weights", tmp_path)("--model", model, "--output", "flat")
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    for source in ("passage.txt", "text_file.py"):
        text = (TOOLS / source).read_text("utf-8")
        for folder in (model, "flat"):
            ids = generate.report(folder, 0, "--prompt", text)["prompt_tokens"]
            assert ids == tokenizer.encode(text).ids
    (tmp_path / "flat" / "gpt2_124M.bin").unlink()
