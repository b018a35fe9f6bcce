"""gpt2_tokenize, against the `tokenizers` library."""

import gzip
import json
import os
import struct
import sys

import pytest

from tests.gpt2 import files
from tests.gpt2.programs import TINY, TOOLS
from tests.gpt2.tokenizer_folders import library_tokenizer, text_with_added_tokens
from tests.support.files import write_files

PASSAGE = (TOOLS / "passage.txt").read_text("utf-8")
DOCUMENTS = ["in the café\n\nand the garden", "two\r\nlines \u2028 🙂", '"quoted" \\ <|endoftext|>']
EXAMPLE = {"ctx": "in the", "endings": ["hall", "café", "", "the end."], "label": 2}


def ids_of(*documents):
    tokenizer = library_tokenizer()
    return [id_ for text in documents for id_ in (260, *tokenizer.encode(text).ids)]


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def tokenize(tokenize):
    return tokenize.given("--tokenizer", TINY, "--output", "out")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [
        ("utf-8", "\n"),
        ("utf-8", "\r\n"),
        ("utf-16-le", "\r\n"),
        ("utf-16-be", "\n"),
        ("utf-32-le", "\r"),
        ("utf-32-be", "\n"),
    ],
)
def test_a_text_gives_the_python_tools_files_however_it_is_saved(
    tokenize, tmp_path, out, encoding, line_end
):
    text = "\ufeff" + PASSAGE.replace("\n", line_end)
    (tmp_path / "mon été [1].txt").write_bytes(text.encode(encoding))
    tokenize("mon été [1].txt")
    for name in ("train.bin", "val.bin"):
        assert (out / name).read_bytes() == (TINY / name).read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_text_of_many_parts_is_cut_only_where_that_changes_nothing(
    tokenize, tmp_path, out, encoding
):
    text = text_with_added_tokens(0, 150_000).replace("12", "🙂")
    (tmp_path / "a.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    report = tokenize.report("a.txt", "--document", "file")
    wanted = ids_of(text)
    assert files.read_all_tokens(out) == wanted
    assert (report["documents"], report["validation_tokens"]) == (1, 32768)
    assert report["training_tokens"] == len(wanted) - 32768


def test_files_come_in_order_and_each_starts_a_document(tokenize, tmp_path, out):
    for name in "cba":
        (tmp_path / f"{name}.txt").write_bytes(f"{name} one\n\n\n{name} two".encode())
    (tmp_path / "empty.txt").touch()
    tokenize("c.txt", "empty.txt", "[ab].txt", "-", input="piped")
    wanted = [part for name in "cab" for part in (f"{name} one\n\n", f"\n{name} two")]
    assert files.read_all_tokens(out) == ids_of(*wanted, "piped")


@pytest.mark.parametrize("pattern", ["d/**/*.txt", "d/**/*", "d/**", "**/*.txt", "d/**/**/*.txt"])
def test_two_stars_stand_for_any_depth_of_folders(tokenize, tmp_path, out, pattern):
    texts = {name: f"This is {name}" for name in ("d/top.txt", "d/x/mid.txt", "d/x/y/deep.txt")}
    write_files(tmp_path, {**texts, "d/.git/hidden.txt": "hidden"})
    if os.name == "posix":
        (tmp_path / "d/x/circle").symlink_to(tmp_path / "d")
    assert "3 documents from 3 files: " in tokenize(pattern).stdout
    assert files.read_all_tokens(out) == ids_of(*texts.values())


@pytest.mark.parametrize("name", ["data.jsonl", "data"])
def test_each_line_of_jsonl_is_a_document(tokenize, tmp_path, out, name):
    rows = [{"id": float("nan"), "text": text, "more": {"text": 1}} for text in [*DOCUMENTS, ""]]
    joined = "\ufeff" + json_lines(rows) + " \n\ufeff" + json.dumps({"text": "🙂 no line end"})
    (tmp_path / name).write_bytes(joined.replace("\n", "\r\n").encode())
    assert tokenize.report(name)["documents"] == 4
    assert files.read_all_tokens(out) == ids_of(*DOCUMENTS, "🙂 no line end")


def test_the_field_and_the_format_can_be_chosen(tokenize, out):
    lines = json_lines([{"body": PASSAGE * 200}, {"body": "last"}])
    tokenize("-", "--field", "body", input=lines)
    assert files.read_all_tokens(out) == ids_of(PASSAGE * 200, "last")
    lines = json_lines([{"text": "some text here"}])
    tokenize("-", "--format", "text", input=lines)
    assert files.read_all_tokens(out) == ids_of(lines)


def test_shards_have_llm_cs_names_and_train(tokenize, train, out):
    report = tokenize.report(TOOLS / "passage.txt", "--shard-tokens", 500, "--val-tokens", 600)
    whole = files.read_all_tokens(TINY)
    assert files.read_tokens(out / "val_000000.bin") == whole[:600]
    shards = [files.read_tokens(path) for path in sorted(out.glob("train_00000?.bin"))]
    assert shards == [whole[at : at + 500] for at in range(600, len(whole), 500)]
    data = ("-i", report["training_files"], "-j", report["validation_file"])
    assert train.report("-e", TINY, *data, "-t", 8, "-x", 1, "-s", 0)["validation_losses"]


def test_an_earlier_output_is_replaced_whole_and_nothing_else_is(tokenize, out):
    tokenize(TOOLS / "passage.txt", "--shard-tokens", 300)
    tokenize("-", "--format", "hellaswag", input=json.dumps(EXAMPLE))
    (out / "notes.txt").write_text("mine")
    tokenize(TOOLS / "passage.txt", "--val-tokens", 0)
    assert contents(out).keys() == {"train.bin", "hellaswag_val.bin", "notes.txt", ".gpt2-written"}
    tokenize("-", "--format", "hellaswag", input=json.dumps(EXAMPLE | {"label": 0}))

    before = contents(out)
    assert "line 2" in tokenize.refusal("-", input=json_lines([{"text": PASSAGE * 300}]) + "{")
    assert contents(out) == before
    files.set_header_value(out / "train.bin", 300, 1)
    assert "train.bin: was not written by this program" in tokenize.refusal(TOOLS / "passage.txt")
    (out / "train.bin").rename(out / "train_7.bin")
    assert "train_7.bin: was not written" in tokenize.refusal(TOOLS / "passage.txt")


def test_hellaswag_lies_as_the_format_says(tokenize, out):
    rows = [EXAMPLE | {"ind": 24}, EXAMPLE | {"ctx": PASSAGE[:99], "label": "3"}]
    assert tokenize.report("-", "--format", "hellaswag", input=json_lines(rows))["examples"] == 2
    examples = []
    for index, row in enumerate(rows):
        texts = [ids_of(text)[1:] for text in (row["ctx"], *(f" {end}" for end in row["endings"]))]
        body = [index, int(row["label"]), 4, *(n for ids in texts for n in (len(ids), *ids))]
        examples.append(struct.pack(f"<{len(body) + 2}H", 65535, 2 * len(body) + 4, *body))
    wanted = files.header(20240522, 1, 2, len(examples[1])) + b"".join(examples)
    assert (out / "hellaswag_val.bin").read_bytes() == wanted


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"label": ""}, "its test set has none"),
        ({"label": 4}, "not 0, 1, 2 or 3"),
        ({"endings": ["a", "b"]}, "not four texts"),
        ({"ctx": ""}, "ctx is empty"),
        ({"ctx": "a " * 20000}, "the format holds 65535"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_example_that_does_not_fit(tokenize, out, change, cause):
    lines = json_lines([EXAMPLE, EXAMPLE | change])
    line = tokenize.refusal("-", "--format", "hellaswag", input=lines)
    assert "standard input, line 2" in line
    assert cause in line
    assert not out.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "has 0 tokens"),
        (b"one\r\ntwo\rcaf\xe9 au lait", "not UTF-8 text in line 3"),
        ("é".encode() * 99 + b"\xc3", "cut short"),
        (PASSAGE.encode("utf-16")[:-1], "not UTF-16"),
        (PASSAGE.encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (gzip.compress(b"text"), "zcat"),
        (
            b'{"text": "a"}\n\n{"body": "b", "id": 1}',
            "line 3: has no field 'text', only 'body, id'",
        ),
        (b'{"text": null}', "is 'null', and not a text"),
        (b'{"text": "\\ud83d"}', "not valid Unicode"),
        (b'[\n  {\n    "text": "a"\n  }\n]', "Each line of JSONL is one whole object"),
        (json.dumps(EXAMPLE).encode(), "--format hellaswag"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used(tokenize, tmp_path, out, content, cause):
    (tmp_path / "given").write_bytes(content)
    line = tokenize.refusal("given")
    assert "given" in line
    assert cause in line
    assert not out.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a text file"),
        ([TOOLS / "passage.txt", "absent.txt"], "absent.txt: does not exist"),
        (["*.none"], "matches no file"),
        ([TOOLS], "is a folder"),
        ([TOOLS / "passage.txt", "--val-tokens", 9999], "lower --val-tokens"),
        ([TOOLS / "passage.txt", "--tokenizer", TOOLS], "has no tokenizer"),
        ([TOOLS / "passage.txt", "--tokenizer", TINY / "val.bin"], "is not a tokenizer"),
        ([TOOLS / "passage.txt", "--format", "hellaswag", "--shard-tokens", 9], "takes no"),
    ],
)
def test_a_wrong_argument_is_named(tokenize, arguments, cause):
    assert cause in tokenize.refusal(*arguments)


def test_the_pattern_suggested_for_a_folder_reads_all_its_files(tokenize, tmp_path):
    write_files(tmp_path, dict.fromkeys(["d/a.txt", "d/old/b.md", "d/c"], "Dear reader. " * 9))
    assert "from 3 files: " in tokenize(tokenize.refusal("d").split('"')[1]).stdout
    assert "from d/a.txt: " in tokenize("d/*.txt").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on data")
@pytest.mark.parametrize(
    "line", ["the other ten", '{"text": "the other ten"}'], ids=["text", "jsonl"]
)
def test_a_file_may_be_larger_than_the_memory(tokenize, tmp_path, out, line):
    import resource

    limit = 8 << 20
    (tmp_path / "large").write_text(f"{line}\n" * (limit // len(line)))
    report = tokenize.report(
        "large", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    )
    assert report["training_tokens"] > limit // 4
    for path in (tmp_path / "large", out / "train.bin"):
        path.unlink()
