"""Losses that make repetition unlikely (Welleck et al.)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from typica.models.network import Context
from typica.models.wrapped import WrappedNetwork
from typica.training.recipe import IGNORED, Example, predicted

PREFIX, ROLLOUT, ORDER = 50, 100, 4  # tokens
_FLOOR = 1e-5  # of 1 - q


def token_level(log_probs: Tensor, targets: Tensor) -> Tensor:
    """Summed over positions, and over the set of a text's earlier tokens other than the true one."""
    length, is_real = targets.shape[1], targets != IGNORED
    same = targets[:, :, None] == targets[:, None, :]  # [texts, position, other position]
    earlier = torch.ones(length, length, dtype=torch.bool, device=targets.device).tril(-1)
    is_first = is_real & ~(same & earlier).any(2)
    counted = earlier & ~same & is_first[:, None, :] & is_real[:, :, None]
    return _unlikelihood(log_probs.gather(2, targets.clamp(min=0)[:, None, :].expand(-1, length, -1)))[counted].sum()


def sequence_level(module: Any, prefixes: Sequence[Example], ends: Sequence[int]) -> Tensor:
    """Continue each prefix greedily for the length of its target, and sum over the tokens that repeat."""
    written = _greedy(module, prefixes, ends)
    examples = [prefix._replace(target=tokens) for prefix, tokens in zip(prefixes, written, strict=True)]
    logits, targets = predicted(module, examples)
    own = logits.log_softmax(-1).gather(2, targets.clamp(min=0)[..., None])[..., 0][targets != IGNORED]
    marks = torch.tensor([mark for tokens in written for mark in repeated(tokens)], device=own.device)
    return _unlikelihood(own)[marks].sum()


def repeated(tokens: Sequence[int]) -> list[bool]:
    """Which tokens lie inside a 4-gram that came before."""
    marks, seen = [False] * len(tokens), set()
    for start in range(len(tokens) - ORDER + 1):
        if (gram := tuple(tokens[start : start + ORDER])) in seen:
            marks[start : start + ORDER] = [True] * ORDER
        seen.add(gram)
    return marks


def _unlikelihood(log_probs: Tensor) -> Tensor:
    return -(-log_probs.expm1()).clamp(min=_FLOOR).log()


def _greedy(module: Any, prefixes: Sequence[Example], ends: Sequence[int]) -> list[list[int]]:
    was_training, steps = module.training, len(prefixes[0].target)
    network = WrappedNetwork(module.get_base_model() if hasattr(module, "get_base_model") else module)
    module.eval()
    rows = network.start([Context(own.given, own.source) for own in prefixes], rows=len(prefixes), steps=steps)
    columns: list[Tensor] = []
    for step in range(steps):
        if step:
            rows.step(columns[-1])
        rows.logits[:, list(ends)] = -math.inf
        columns.append(rows.logits.argmax(-1))
    module.train(was_training)
    torch.clear_autocast_cache()  # its copies of the weights were made without gradients
    return list(torch.stack(columns, 1).tolist())
