import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from tests.gpt2 import files
from tests.gpt2.programs import OUTLIERS, TINY, TINY_RUN, tool
from tests.gpt2.tokenizer_folders import in_tokenizer_config, library_tokenizer
from tests.support.tools import posix_only


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("precision", "dtype"), [("auto", np.float32), ("fp16", np.float16)])
def test_llm_cs_files_become_the_folder_that_they_came_from(
    export, flat, tmp_path, precision, dtype
):
    export(flat, "--output", "out", "--precision", precision)
    out = tmp_path / "out"
    saved, wanted = (
        load_file(out / "model.safetensors"),
        files.read_bf16_tensors(TINY / "model.safetensors"),
    )
    assert saved.keys() == {f"transformer.{name}" for name in wanted}
    for name, values in wanted.items():
        np.testing.assert_array_equal(
            saved[f"transformer.{name}"], values.astype(dtype), strict=True
        )
    config = json.loads((out / "config.json").read_bytes())
    assert config.items() >= json.loads((TINY / "config.json").read_bytes()).items()
    assert config["dtype"] == np.dtype(dtype).name
    assert (out / "merges.txt").read_bytes() == (TINY / "merges.txt").read_bytes()
    text = 'in the "café" \\ <|endoftext|>\n'
    theirs = Tokenizer.from_file(str(out / "tokenizer.json"))
    assert theirs.get_vocab() == library_tokenizer().get_vocab()
    assert theirs.encode(text).ids == library_tokenizer().encode(text).ids
    assert theirs.decode(theirs.encode(text).ids, skip_special_tokens=False) == text


def test_bf16_for_llm_c_is_rounded_as_the_python_tool_rounds_it(export, generate, tmp_path):
    model = shutil.copytree(OUTLIERS, tmp_path / "model")  # whose weights are not exact in bf16
    assert "no tokenizer" in export(model, "--output", "ours", "--format", "llm.c").stderr
    assert len(generate.report("ours", 3)["tokens"]) == 3
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(TINY / name, model)
    tool("export_weights", tmp_path)("--model", model, "--output", "theirs", "--bf16")
    ours, theirs = (tmp_path / name / "gpt2_124M_bf16.bin" for name in ("ours", "theirs"))
    assert ours.read_bytes() == theirs.read_bytes()
    assert "261 tokens, and the model has 131" in export.refusal(model, "--output", "more")


def test_a_run_is_exported_from_its_latest_checkpoint(export, train, tiny, tmp_path):
    in_tokenizer_config(tiny)
    trained = train.report(*TINY_RUN, "-e", tiny, "-x", 4, "-n", 2, "-o", "run")
    assert export.report("run", "--output", "out")["source"].endswith("model_00000004.bin")
    again = train.report(*TINY_RUN, "-e", "out", "-x", 1)
    assert again["validation_losses"][0] == trained["validation_losses"][-1]
    name = "tokenizer_config.json"
    assert (tmp_path / "out" / name).read_bytes() == (tiny / name).read_bytes()


def test_a_tokenizer_can_be_named_and_is_written_as_plain_utf_8(export, tiny, tmp_path):
    (tiny / "merges.txt").write_text(
        (TINY / "merges.txt").read_text("utf-8"), "utf-16", newline="\r\n"
    )
    (tmp_path / "alone").mkdir()
    for name in ("model.safetensors", "config.json"):
        shutil.copy(TINY / name, tmp_path / "alone")
    assert not export.report("alone", "--output", "out")["tokenizer"]
    assert export.report("alone", "--output", "out", "--tokenizer", tiny)["tokenizer"]
    assert (tmp_path / "out/merges.txt").read_bytes() == (TINY / "merges.txt").read_bytes()


def test_an_earlier_export_is_replaced_with_all_of_its_tokenizer(export, tiny, tmp_path):
    in_tokenizer_config(tiny)
    export(tiny, "--output", "out", "--precision", "bf16")
    export(TINY, "--output", "out")
    export("out", "--output", "out")
    export(TINY, "--output", "fresh")
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


@pytest.mark.parametrize(
    ("name", "format_"),
    [
        ("model.safetensors", "transformers"),
        ("config.json", "transformers"),
        ("tokenizer.json", "transformers"),
        ("gpt2_124M_bf16.bin", "llm.c"),
        ("gpt2_tokenizer.bin", "llm.c"),
    ],
)
@pytest.mark.parametrize("exported_before", [False, True])
def test_a_file_of_the_users_is_never_replaced(export, tmp_path, name, format_, exported_before):
    command, out = export.given(TINY, "--output", "out", "--format", format_), tmp_path / "out"
    out.mkdir()
    if exported_before:
        command()
    (out / name).write_text("mine")
    before = contents(out)
    assert f"{name}: was not written by this program" in command.refusal()
    assert contents(out) == before


def test_an_export_is_not_replaced_by_its_own_rounding(export, tmp_path):
    export(TINY, "--output", "out")
    before = contents(tmp_path / "out")
    assert "is the source" in export.refusal("out", "--output", "./out/", "--precision", "bf16")
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("format_", ["transformers", "llm.c"])
def test_a_model_with_no_tokenizer_does_not_inherit_one(export, tiny, format_):
    command = export.given("--output", "out", "--format", format_)
    command(tiny)
    (tiny / "vocab.json").unlink()
    assert "add --tokenizer out" in command.refusal(tiny)
    command(tiny, "--tokenizer", "out")


@pytest.mark.parametrize("second", [(), ("--format", "llm.c", "--precision", "fp32")])
def test_a_flat_model_keeps_its_tokenizer(export, tiny, tmp_path, second):
    export(tiny, "--output", "out", "--format", "llm.c")
    before = contents(tmp_path / "out")
    vocabulary = json.loads((tiny / "vocab.json").read_bytes())
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    (tiny / "vocab.json").write_text(json.dumps(vocabulary))
    assert "another tokenizer" in export.refusal(tiny, "--output", "out", *second)
    assert contents(tmp_path / "out") == before
    export(TINY, "--output", "out", *second)


def test_a_trained_model_that_is_passed_over_is_named(export, train, tiny):
    train("-e", tiny, "-i", "random", "-b", 2, "-t", 8, "-s", 0, "-x", 2, "-o", tiny)
    assert "note: using" not in export(tiny, "--output", "out").stderr
    (tiny / "state_00000002.bin").unlink()
    assert f"name {tiny / 'model_00000002.bin'}" in export(tiny, "--output", "out").stderr


def test_llm_cs_tokenizer_is_not_hidden_by_an_earlier_one(export, tiny, tmp_path):
    in_tokenizer_config(tiny)
    for_llm_c = export.given("--format", "llm.c", "--output")
    for_llm_c("out", tiny)
    for_llm_c("out", TINY)
    for_llm_c("fresh", TINY)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")
    export(tiny, "--output", "both")
    assert "another tokenizer" in for_llm_c.refusal("both", TINY)
    assert "stands for both/model.safetensors" in for_llm_c("both", tiny).stderr


@posix_only
def test_a_link_is_neither_followed_nor_replaced(export, tmp_path):
    export(TINY, "--output", "out")
    path = tmp_path / "out/model.safetensors"
    path.rename(tmp_path / "kept")
    path.symlink_to(tmp_path / "kept")
    assert "was not written" in export.refusal(TINY, "--output", "out", "--precision", "bf16")
    assert path.is_symlink()


@pytest.mark.parametrize(("value", "precision"), [(np.nan, "fp32"), (1e5, "fp16")])
def test_a_weight_that_is_not_finite_is_not_exported(export, tiny, tmp_path, value, precision):
    tensors = files.read_bf16_tensors(tiny / "model.safetensors")
    tensors["ln_f.bias"][-1] = value
    save_file(tensors, tiny / "model.safetensors")
    line = export.refusal(tiny, "--output", "out", "--precision", precision)
    assert f"'ln_f.bias' has a value that is not finite in {precision}" in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--output", "out"], "name a model"),
        ([TINY], "Give --output"),
        ([TINY, "--output", TINY / "val.bin"], "cannot make this folder"),
        ([TINY, "--output", "out", "--format", "llm.c", "--precision", "fp16"], "has no fp16"),
    ],
)
def test_a_wrong_argument_is_named(export, arguments, cause):
    assert cause in export.refusal(*arguments)


@pytest.mark.extended
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_transformers_loads_every_tensor_and_the_tokenizer(export, flat, tmp_path, precision):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    export(flat, "--output", "out", "--precision", precision)
    load = transformers.AutoModelForCausalLM.from_pretrained
    model, notes = load(tmp_path / "out", output_loading_info=True)
    assert not any(notes.values())
    assert (
        model.dtype
        == {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    )
    text = "in the café<|endoftext|>"
    ids = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")(text).input_ids
    assert ids == library_tokenizer().encode(text).ids
    logits = [each.float()(torch.tensor([ids])).logits for each in (model, load(TINY))]
    torch.testing.assert_close(*logits, atol=1e-5, rtol=0)
