"""Chains of truncation steps on a GPU. Nothing here waits for the device."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from typica.cuda import sent
from typica.sampling.gpu import programs
from typica.sampling.gpu.passes import RULES
from typica.sampling.kernels import Chain
from typica.sampling.noise import Keys
from typica.sampling.rules import NEARLY

TILE, BLOCK = 2048, 8192  # tokens of a program that has part of a row; tokens that one with all of it reads at once
SETTLING_WARPS = 16
_UNFUSED = {"enable_fp_fusion": False}  # a token's rank must round alike wherever it is computed


class _Plan(NamedTuple):
    table: Tensor  # [rows, steps, 3]
    first_scale: float  # at the first step that truncates
    last_scale: float


def truncate(logits: Tensor, chain: Chain) -> tuple[Tensor, Tensor]:
    """The logits after `chain`, and which rows had no distribution to begin with."""
    logits, plan = _readable(logits), _plan(logits, chain)
    bands, out = (logits.new_empty(len(logits), size, dtype=torch.float32) for size in (3, logits.shape[1]))
    with torch.cuda.device_of(logits):
        _settle(logits, plan, None, bands)
        programs.write[_grid(logits)](*_rows(logits), bands, 1 / plan.last_scale, out, TILE, **_UNFUSED)
    return out, bands[:, 2].isinf()


def sample(logits: Tensor, chain: Chain, keys: Keys) -> Tensor:
    """A token for each row after `chain`; -1 for a row with no distribution."""
    logits, tokens = _readable(logits), logits.new_empty(len(logits), dtype=torch.long)
    with torch.cuda.device_of(logits):
        _settle(logits, _plan(logits, chain), sent(torch.from_numpy(keys.view(np.int64)), logits.device), tokens)
    return tokens


def summarize(logits: Tensor) -> Tensor:
    """Each row's log-sum-exp and entropy: [2, rows]."""
    logits, out = _readable(logits), logits.new_empty(2, len(logits), dtype=torch.float32)
    with torch.cuda.device_of(logits):
        figures = _survey(logits, None, 1.0, 1.0)
        programs.summarize[(len(logits),)](figures, figures.shape[2], out, _most_tiles(figures), **_UNFUSED)
    return out


def _survey(logits: Tensor, keys: Tensor | None, *scales: float) -> Tensor:
    rows, tiles = grid = _grid(logits)
    figures = logits.new_empty(rows, 4, tiles, dtype=torch.float32)
    programs.survey[grid](*_rows(logits), keys, figures, *scales, keys is not None, TILE, **_UNFUSED)
    return figures


def _settle(logits: Tensor, plan: _Plan, keys: Tensor | None, out: Tensor) -> None:
    table, *scales = plan
    figures, spare = _survey(logits, keys, *plan[1:]), logits.new_empty(len(logits), BLOCK, dtype=torch.float32)
    programs.settle[(len(logits),)](
        *_rows(logits), keys, figures, *scales, table, table.stride(0) * (len(table) > 1), table.shape[1], spare, out,
        keys is not None, TILE, _most_tiles(figures), BLOCK, num_warps=SETTLING_WARPS, **_UNFUSED,
    )  # fmt: skip


def _plan(logits: Tensor, chain: Chain) -> _Plan:
    """Temperatures become each step's scale. A floor is given by its logarithm, which float32 can't round to zero."""
    steps, by_row, scale = list[tuple[float, float, float]](), dict[int, Tensor](), 1.0
    for name, value in chain:
        if isinstance(value, Tensor):  # mirostat's floors
            by_row[len(steps)] = value[:, 0].log()
            steps.append((RULES.index(name), 0, scale))
        elif name == "temperature":
            scale = min(max(scale / value, 1e-37), 1e37)
        elif name == "top-k":
            steps += [(RULES.index(name), value, scale)] if value < logits.shape[1] else []
        elif name in ("top-p", "typical"):
            steps += [(RULES.index(name), value * NEARLY, scale)] if value < 1 else []
        elif value > 0:
            steps.append((RULES.index(name), math.log(value), scale))
    table = _table(tuple(steps), logits.device)
    if by_row:
        table = table.repeat(len(logits), 1, 1)
        for index, values in by_row.items():
            table[:, index, 1] = values
    return _Plan(table, steps[0][2] if steps else 1.0, scale)


@lru_cache(256)
def _table(steps: tuple[tuple[float, float, float], ...], device: torch.device) -> Tensor:
    return torch.tensor(steps, dtype=torch.float32, device=device).view(1, len(steps), 3)


def _readable(logits: Tensor) -> Tensor:
    return logits if logits.stride(1) == 1 else logits.contiguous()


def _rows(logits: Tensor) -> tuple[Tensor, int, int]:
    return logits, logits.stride(0), logits.shape[1]


def _grid(logits: Tensor) -> tuple[int, int]:
    return len(logits), math.ceil(logits.shape[1] / TILE)


def _most_tiles(figures: Tensor) -> int:
    """A power of two, and the same one for every usual vocabulary, which spares compiling."""
    return max(1 << (figures.shape[2] - 1).bit_length(), 128)
