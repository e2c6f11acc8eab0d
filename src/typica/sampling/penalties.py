"""The rules that look back. `history` is [rows, length] token ids, padded on the left with -1.

No shape depends on a value, so a GPU never has to report back.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def repetition_penalty(logits: Tensor, history: Tensor, penalty: float) -> Tensor:
    """Divide the positive logits of the tokens seen, and multiply their negative ones."""
    seen = history.where(history >= 0, history[:, -1:])  # padding stands for the last token again
    before = logits.gather(1, seen.clamp(min=0))
    after = torch.where(before > 0, before / penalty, before * penalty)
    largest = torch.finfo(logits.dtype).max
    after = after.clamp(-largest, largest).where(before.isfinite() & (seen >= 0), before)
    return logits.scatter(1, seen.clamp(min=0), after)


def no_repeat_ngram(logits: Tensor, history: Tensor, size: int) -> Tensor:
    """Ban the tokens that would complete an n-gram seen before, unless that leaves none."""
    length = history.shape[1]
    if length < size:
        return logits
    ngrams = history.unfold(1, size, 1)  # [rows, starts, size]
    repeats = (ngrams[..., :-1] == history[:, None, length - size + 1 :]).all(-1) & (ngrams[..., 0] >= 0)
    ends = ngrams[..., -1].clamp(min=0)
    # Adding -inf leaves a NaN where the logits were broken, for the next step to report.
    banned = logits.scatter_add(1, ends, logits.new_zeros(ends.shape).masked_fill_(repeats, -math.inf))
    emptied = banned.amax(-1, keepdim=True) == -math.inf
    return banned.scatter_(1, ends, logits.gather(1, ends).where(emptied, banned.gather(1, ends)))


PENALTIES: dict[str, Callable[[Tensor, Tensor, Any], Tensor]] = {
    "repetition-penalty": repetition_penalty,
    "no-repeat-ngram": no_repeat_ngram,
}
