"""Logits and histories as users give them, checked and put in the form that the rules take."""

from collections.abc import Sequence

import torch
from torch import Tensor

from typica.errors import InputError

History = Tensor | Sequence[Sequence[int]]
PADDING = -1


def as_logits(logits: Tensor) -> Tensor:
    if not isinstance(logits, Tensor) or not logits.is_floating_point():
        given = logits.dtype if isinstance(logits, Tensor) else type(logits).__name__
        raise InputError(f"Logits must be a floating-point tensor, not {given}.")
    if logits.ndim != 2 or logits.shape[1] == 0:
        raise InputError(f"Logits must have the shape [rows, vocab], not {list(logits.shape)}.")
    return logits.detach()


def widened(logits: Tensor) -> Tensor:
    """In float32, or in float64 if they came so."""
    return logits if logits.dtype == torch.float64 else logits.float()


def pad_left(rows: Sequence[Sequence[int]]) -> Tensor:
    length = max(map(len, rows), default=0)
    padded = [[PADDING] * (length - len(row)) + list(row) for row in rows]
    return torch.tensor(padded, dtype=None if length else torch.long).view(len(rows), length)


def as_history(history: History, logits: Tensor) -> Tensor:
    """[rows, length] ids beside the logits, with all padding (any negative id) on the left as -1."""
    rows, vocab = logits.shape
    try:
        ids = history if isinstance(history, Tensor) else pad_left(history)
    except (TypeError, ValueError) as error:
        raise InputError("history must be a tensor [rows, length], or a list of token ids for each row.") from error
    if ids.ndim != 2 or len(ids) != rows:
        raise InputError(f"history must have the shape [{rows}, length], like the logits, not {list(ids.shape)}.")
    if ids.numel() and (ids.is_floating_point() or ids.max() >= vocab):
        raise InputError(f"history must hold whole token ids below {vocab}, not {ids.max().item()}.")
    ids = ids.to(logits.device, torch.long).clamp(min=PADDING)
    return ids.gather(1, (ids >= 0).byte().argsort(dim=1, stable=True))
