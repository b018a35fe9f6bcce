"""Train GPT-2 in PyTorch on a GPU, as the peer of train_gpt2cu.

The step is the same: fp32 master weights, a padded vocabulary, the gradient's norm clipped at 1,
and AdamW. PyTorch gets its fast paths (autocast, TF32, fused attention, fused AdamW) and never
waits for the card between steps. Both programs report their median step after the first three.
"""

from __future__ import annotations

import argparse
import itertools
import math
import statistics
from typing import Any

import torch

PADDED_VOCAB, VOCAB, HEAD_SIZE = 50304, 50257, 64
CHANNELS = {"d12": 768, "d24": 1024, "d36": 1280, "d48": 1600}
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
WARM_UP_STEPS = 3

nn, functional = torch.nn, torch.nn.functional


def make_layer(channels: int) -> Any:
    return nn.ModuleDict(
        {
            "norm1": nn.LayerNorm(channels),
            "qkv": nn.Linear(channels, 3 * channels),
            "out": nn.Linear(channels, channels),
            "norm2": nn.LayerNorm(channels),
            "expand": nn.Linear(channels, 4 * channels),
            "contract": nn.Linear(4 * channels, channels),
        }
    )


def make_model(name: str, length: int) -> Any:
    channels = CHANNELS[name]
    model = nn.ModuleDict(
        {
            "tokens": nn.Embedding(PADDED_VOCAB, channels),
            "positions": nn.Embedding(length, channels),
            "layers": nn.ModuleList(make_layer(channels) for _ in range(int(name[1:]))),
            "norm": nn.LayerNorm(channels),
        }
    )
    for parameter in model.parameters():
        if parameter.dim() == 2:
            nn.init.normal_(parameter, std=0.02)
    return model


def mean_loss(model: Any, inputs: Any, targets: Any) -> Any:
    x = model.tokens(inputs) + model.positions.weight
    for layer in model.layers:
        qkv = layer.qkv(layer.norm1(x)).unflatten(-1, (-1, HEAD_SIZE))
        query, key, value = (part.transpose(1, 2) for part in qkv.chunk(3, dim=2))
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + layer.out(attended.transpose(1, 2).flatten(2))
        x = x + layer.contract(functional.gelu(layer.expand(layer.norm2(x)), approximate="tanh"))
    logits = functional.linear(model.norm(x), model.tokens.weight)
    return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


def tokens_per_second(options: argparse.Namespace) -> float:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    with torch.device("cuda"):
        model = make_model(options.model, options.time)
        batches = torch.randint(
            VOCAB, (WARM_UP_STEPS + options.steps, 2, options.batch, options.time)
        )
    loss_of = torch.compile(mean_loss) if options.mode == "compile" else mean_loss
    optimizer = torch.optim.AdamW(
        model.parameters(), lr=3e-4, betas=(0.9, 0.95), weight_decay=0, fused=True
    )
    scaler = torch.amp.GradScaler(enabled=options.precision == "fp16")
    ends = [torch.cuda.Event(enable_timing=True) for _ in batches]
    for end, (inputs, targets) in zip(ends, batches, strict=True):
        with torch.autocast("cuda", TYPES[options.precision], options.precision != "fp32"):
            loss = loss_of(model, inputs, targets)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        end.record()
    torch.cuda.synchronize()
    timed = itertools.pairwise(ends[WARM_UP_STEPS - 1 :])
    seconds = statistics.median(before.elapsed_time(after) for before, after in timed) / 1000
    if not math.isfinite(loss.item()):
        raise SystemExit("the loss is not finite, so the timing means nothing")
    return float(options.batch * options.time / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=CHANNELS, default="d12")
    parser.add_argument("--mode", choices=["compile", "eager"], default="compile")
    parser.add_argument("--precision", choices=TYPES, default="bf16")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--time", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=30, help="timed, after three that are not")
    options = parser.parse_args()
    if min(options.batch, options.time, options.steps) < 1:
        parser.error("--batch, --time and --steps must be at least 1")
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch sees no GPU. Install a CUDA build of it, and check nvidia-smi.")
    print(f"buildtool-measure: tokens_per_second {tokens_per_second(options):.0f}")
    print(f"buildtool-measure: allocated_bytes {torch.cuda.max_memory_allocated()}")


if __name__ == "__main__":
    main()
