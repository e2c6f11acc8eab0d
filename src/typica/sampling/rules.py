"""The definition of each truncation rule, in plain PyTorch.

A rule maps logits [rows, vocab] to a mask of the tokens it keeps. Ties at the edge are all kept, and so is at
least one token. The CPU kernels are held to these in float64; other devices run them as they are.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Rounding must not decide an edge that is met exactly, as by top-p:0.75 on (.5, .25, .125, .125).
NEARLY = 1 - 1e-6


def keep_until(mass: float, probs: Tensor, *, rank: Tensor) -> Tensor:
    """Keep tokens in order of rising `rank` until they hold `mass`."""
    if mass == 1:
        return torch.ones_like(rank, dtype=torch.bool)
    ranks, order = rank.sort(-1)
    held = probs.gather(-1, order).cumsum(-1)
    last = (held < mass * NEARLY * held[:, -1:]).sum(-1, keepdim=True)
    return rank <= ranks.gather(-1, last)


def keep_above(floor: Tensor | float, probs: Tensor) -> Tensor:
    """Keep the tokens with a probability of at least `floor`, or failing that the likeliest."""
    return (probs >= floor * NEARLY) | (probs == probs.amax(-1, keepdim=True))


def entropy(probs: Tensor) -> Tensor:
    return torch.sum(torch.special.entr(probs), -1, keepdim=True)


def greedy(logits: Tensor, _: float) -> Tensor:
    """Keep the likeliest token; among ties, the lowest id."""
    return torch.arange(logits.shape[-1], device=logits.device) == logits.argmax(-1, keepdim=True)


def top_k(logits: Tensor, count: int) -> Tensor:
    """Keep the `count` likeliest tokens."""
    return logits >= logits.topk(min(count, logits.shape[-1])).values[:, -1:]


def top_p(logits: Tensor, mass: float) -> Tensor:
    """Keep the likeliest tokens, until they hold `mass`."""
    return keep_until(mass, logits.softmax(-1), rank=-logits)


def typical(logits: Tensor, mass: float) -> Tensor:
    """Keep the tokens whose surprisal lies nearest the entropy, until they hold `mass`."""
    log_probs = logits.log_softmax(-1)
    probs = log_probs.exp()
    return keep_until(mass, probs, rank=(log_probs + entropy(probs)).abs())


def min_p(logits: Tensor, share: float) -> Tensor:
    """Keep the tokens that have at least `share` of the likeliest token's probability."""
    probs = logits.softmax(-1)
    return keep_above(share * probs.amax(-1, keepdim=True), probs)


def epsilon(logits: Tensor, floor: Tensor | float) -> Tensor:
    """Keep the tokens with a probability of at least `floor`."""
    return keep_above(floor, logits.softmax(-1))


def eta(logits: Tensor, floor: float) -> Tensor:
    """As `epsilon`, with a floor that sinks when the entropy is high."""
    probs = logits.softmax(-1)
    return keep_above((math.sqrt(floor) * (-entropy(probs)).exp()).clamp(max=floor), probs)


def top_n_sigma(logits: Tensor, deviations: float) -> Tensor:
    """Keep the logits within so many standard deviations of the largest."""
    below = logits.amax(-1, keepdim=True) - logits
    live = below.where(below.isfinite(), torch.nan)
    deviation = (live - live.nanmean(-1, keepdim=True)).square().nanmean(-1, keepdim=True).sqrt()
    return below * NEARLY <= deviations * deviation


MASKS: dict[str, Callable[[Tensor, Any], Tensor]] = {
    "greedy": greedy,
    "top-k": top_k,
    "top-p": top_p,
    "typical": typical,
    "min-p": min_p,
    "epsilon": epsilon,
    "eta": eta,
    "top-n-sigma": top_n_sigma,
}

LARGEST_LOGIT = 1e30


def temperature(logits: Tensor, divisor: float) -> Tensor:
    """Divide the logits. A row that would overflow is first moved to a maximum of zero."""
    peak = logits.amax(-1, keepdim=True)
    return (logits - peak * (peak.abs() > LARGEST_LOGIT * divisor)) / divisor


def apply(name: str, logits: Tensor, value: Tensor | float) -> Tensor:
    """The logits after one step, with dropped tokens at -inf."""
    if name == "temperature":
        return temperature(logits, float(value))
    return logits.masked_fill(~MASKS[name](logits, value), -math.inf)
