"""GPT-2 in plain PyTorch, over tensors with Hugging Face's names and shapes."""

from __future__ import annotations

import torch
from torch.nn import functional
from weights import Floats, Shape


class Model:
    def __init__(self, shape: Shape, tensors: dict[str, Floats], device: str = "cpu") -> None:
        self.shape = shape
        self.parameters = {
            name: torch.tensor(values, device=device, requires_grad=True)
            for name, values in tensors.items()
        }

    def _norm(self, x: torch.Tensor, name: str) -> torch.Tensor:
        weight, bias = self.parameters[f"{name}.weight"], self.parameters[f"{name}.bias"]
        return functional.layer_norm(x, weight.shape, weight, bias)

    def _linear(self, x: torch.Tensor, name: str) -> torch.Tensor:
        weight, bias = self.parameters[f"{name}.weight"], self.parameters[f"{name}.bias"]
        return functional.linear(x, weight.T, bias)

    def _attention(self, qkv: torch.Tensor) -> torch.Tensor:
        query, key, value = qkv.unflatten(-1, (3, self.shape.n_head, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return mixed.transpose(1, 2).flatten(2)

    def logits(self, tokens: torch.Tensor) -> torch.Tensor:
        """From (batch, time) ids to (batch, time, vocabulary)."""
        table = self.parameters["wte.weight"]
        x = functional.embedding(tokens, table) + self.parameters["wpe.weight"][: tokens.shape[1]]
        for layer in (f"h.{index}" for index in range(self.shape.n_layer)):
            qkv = self._linear(self._norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
            x = x + self._linear(self._attention(qkv), f"{layer}.attn.c_proj")
            wide = self._linear(self._norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
            x = x + self._linear(functional.gelu(wide, approximate="tanh"), f"{layer}.mlp.c_proj")
        return functional.linear(self._norm(x, "ln_f"), table)

    def loss(
        self, inputs: torch.Tensor, targets: torch.Tensor, softmax: torch.dtype = torch.float32
    ) -> torch.Tensor:
        logits = self.logits(inputs).flatten(0, 1)
        return functional.cross_entropy(logits.to(softmax), targets.flatten())

    def optimizer(self, learning_rate: float, weight_decay: float) -> torch.optim.AdamW:
        groups = [
            {
                "params": [p for p in self.parameters.values() if p.ndim == rank],
                "weight_decay": decay,
            }
            for rank, decay in ((2, weight_decay), (1, 0.0))
        ]
        return torch.optim.AdamW(groups, learning_rate, betas=(0.9, 0.95), eps=1e-8, fused=True)

    def update(self, optimizer: torch.optim.AdamW) -> None:
        """Clip the gradients that a backward pass left, apply them and drop them."""
        torch.nn.utils.clip_grad_norm_(self.parameters.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
