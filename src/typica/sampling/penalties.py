"""The rules that look back. `history` is [rows, length] token ids, padded on the left with -1."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def repetition_penalty(logits: Tensor, history: Tensor, penalty: float) -> Tensor:
    """Divide the positive logits of the tokens seen, and multiply their negative ones."""
    rows, positions = (history >= 0).nonzero(as_tuple=True)
    seen = rows, history[rows, positions]
    before = logits[seen]
    after = torch.where(before > 0, before / penalty, before * penalty)
    largest = torch.finfo(logits.dtype).max
    return logits.index_put(seen, after.clamp(-largest, largest).where(before.isfinite(), before))


def no_repeat_ngram(logits: Tensor, history: Tensor, size: int) -> Tensor:
    """Ban the tokens that would complete an n-gram seen before, unless that leaves none."""
    length = history.shape[1]
    if length < size:
        return logits
    ngrams = history.unfold(1, size, 1)  # [rows, starts, size]
    repeats = (ngrams[..., :-1] == history[:, None, length - size + 1 :]).all(-1) & (ngrams[..., 0] >= 0)
    rows, starts = repeats.nonzero(as_tuple=True)
    # Adding -inf leaves a NaN where the logits were broken, for the next step to report.
    banned = logits.index_put((rows, ngrams[rows, starts, -1]), logits.new_tensor(-math.inf), accumulate=True)
    emptied = banned.amax(-1) == -math.inf
    banned[emptied] = logits[emptied]
    return banned


PENALTIES: dict[str, Callable[[Tensor, Tensor, Any], Tensor]] = {
    "repetition-penalty": repetition_penalty,
    "no-repeat-ngram": no_repeat_ngram,
}
