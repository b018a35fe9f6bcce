"""The peer of gpt2_cpp: greedy decoding in transformers, with its KV cache."""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path

from formats import run
from transformers import AutoTokenizer, GPT2LMHeadModel


class Clock:
    """A streamer that notes when the prompt and then each new token arrives."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _: object) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Hugging Face model's folder")
    parser.add_argument("count", type=int, help="new tokens, 2 or more")
    parser.add_argument("--prompt", required=True)
    arguments = parser.parse_args()

    model = GPT2LMHeadModel.from_pretrained(arguments.model).eval()
    model.generation_config.eos_token_id = None  # gpt2_cpp does not stop there either
    prompt = AutoTokenizer.from_pretrained(arguments.model)(arguments.prompt, return_tensors="pt")
    for count in (2, arguments.count):  # the first run warms up
        clock = Clock()
        ids = model.generate(**prompt, max_new_tokens=count, do_sample=False, streamer=clock)
    print(json.dumps(ids[0, -arguments.count :].tolist()))
    # As in gpt2_cpp, without the first token, which also pays for the prompt.
    rate = (arguments.count - 1) / (clock.times[-1] - clock.times[1])
    print(f"buildtool-measure: tokens_per_second {rate:.1f}")


if __name__ == "__main__":
    run(main)
