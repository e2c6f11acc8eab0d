"""Chains of truncation steps on the CPU, a row to a thread."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from typica.compiled.jit import kernel, routine
from typica.compiled.lanes import WIDTH
from typica.compiled.team import Team, run_together, share, team_size
from typica.sampling.edge import NO_MIRROR, Ranking, draw_ranked, narrow, round_up
from typica.sampling.noise import Keys
from typica.sampling.passes import FINITE, Band, Row, deviation, draw, find_first, find_peak, weigh, write_kept
from typica.sampling.rules import LARGEST_LOGIT, NEARLY

Chain = Sequence[tuple[str, Tensor | float]]  # rules, each with one value or one for each row [rows, 1]
Table = NDArray[np.float64]
Ids = NDArray[np.int64]

NAMES = ("temperature", "greedy", "top-k", "top-p", "typical", "min-p", "epsilon", "eta", "top-n-sigma")
_TEMPERATURE, _GREEDY, _TOP_K, _TOP_P, _TYPICAL, _MIN_P, _EPSILON, _ETA, _TOP_N_SIGMA = range(len(NAMES))
_TOKENS_A_MEMBER = 100_000  # less work than this is over before a helper wakes


@routine
def _ranking(rule: int, value: float, row: Row, band: Band, peak: float, scale: float, weights: Row) -> Ranking:
    if rule == _TOP_K:
        for token in range(len(weights)):
            weights[token] = 1
        return Ranking(NO_MIRROR, value, weights)
    mass, mean = weigh(row, band, peak, scale, weights)
    return Ranking(2 * (peak + mean / scale) if rule == _TYPICAL else NO_MIRROR, value * NEARLY * mass, weights)


@routine
def _depth(rule: int, value: float, row: Row, band: Band, peak: float, scale: float, weights: Row) -> float:
    """How far below the peak a rule with a plain floor reaches."""
    if rule == _TOP_N_SIGMA:
        return value * deviation(row, band, peak) / NEARLY
    if rule != _MIN_P:
        mass, mean = weigh(row, band, peak, scale, weights)
        if rule == _ETA:
            value = min(value, math.sqrt(value) * math.exp(mean) / mass)
        value *= mass
    return max(-math.log(value * NEARLY) / scale, 0.0)


@routine
def _shape_row(row: Row, rules: Ids, values: Table, key: np.uint64, out: Row, scratch: Row) -> int:
    """Draw a token, or if `out` has room, write the kept logits there. A row with no distribution gives -1."""
    band, scale, drawing = Band(-FINITE, FINITE), 1.0, len(out) == 0
    weights, token = scratch[0], -1
    peak = find_peak(row, band)
    if not math.isfinite(peak):
        return -1
    for index in range(len(rules)):
        rule, value = rules[index], values[index]
        if rule == _TEMPERATURE:
            scale = min(max(scale / value, 1e-37), 1e37)
        elif rule == _GREEDY:
            token = find_first(row, Band(peak, peak))
            band = Band(FINITE, -FINITE)
            break
        elif rule > _TYPICAL:
            floor = round_up(peak - _depth(rule, value, row, band, peak, scale, weights))
            band = Band(max(band.low, floor), band.high)
        elif rule == _TOP_K or value < 1:
            ranking = _ranking(rule, value, row, band, peak, scale, weights)
            if drawing and index == len(rules) - 1:
                return draw_ranked(row, band, peak, scale, ranking, key)
            band = narrow(row, band, peak, scale, ranking, scratch[1])
            if band.high < peak:
                peak = find_peak(row, band)
    if drawing:
        return token if token >= 0 else draw(row, band, peak, scale, key)
    shift = peak if abs(peak) * scale > LARGEST_LOGIT else 0.0
    write_kept(row, band, shift, 1 / scale, out)
    if token >= 0:
        out[token] = (peak - shift) * scale
    return 0


@kernel
def _shape(team: Team, logits: Row, rules: Ids, values: Table, keys: Keys, out: Row, tokens: Ids, scratch: Row) -> None:
    for row in share(team, len(logits)):
        tokens[row] = _shape_row(logits[row], rules, values[row], keys[row], out[row], scratch[team.member])


@kernel
def _summarize(team: Team, logits: Row, table: Table, scratch: Row) -> None:
    for row in share(team, len(logits)):
        band = Band(-FINITE, FINITE)
        peak = find_peak(logits[row], band)
        mass, mean = weigh(logits[row], band, peak, 1.0, scratch[team.member, 0])
        table[0, row], table[1, row] = peak + math.log(mass), math.log(mass) - mean


def takes(logits: Tensor) -> bool:
    """Whether the kernels can serve these logits."""
    return logits.is_cpu and logits.dtype == torch.float32


def _run(function: object, logits: Tensor, *arguments: object) -> None:
    rows, vocab = logits.shape
    members = max(1, min(team_size(), rows, rows * vocab // _TOKENS_A_MEMBER))
    scratch = torch.empty(members, 2, vocab + -vocab % WIDTH, dtype=torch.float32, device="cpu")
    run_together(function, members, logits.contiguous().numpy(), *arguments, scratch.numpy())


def _run_chain(logits: Tensor, chain: Chain, keys: Keys, out: Row) -> Tensor:
    rules = np.array([NAMES.index(name) for name, _ in chain], np.int64)
    values = np.empty((len(logits), len(chain)))
    for column, (_, value) in enumerate(chain):
        values[:, column : column + 1] = value.numpy() if isinstance(value, Tensor) else value
    tokens = np.empty(len(logits), np.int64)
    _run(_shape, logits, rules, values, keys, out, tokens)
    return torch.from_numpy(tokens)


def truncate(logits: Tensor, chain: Chain) -> tuple[Tensor, Tensor]:
    """The logits after `chain`, and which rows had no distribution to begin with."""
    out = np.empty(logits.shape, np.float32)
    return torch.from_numpy(out), _run_chain(logits, chain, np.zeros(len(logits), np.uint64), out) < 0


def sample(logits: Tensor, chain: Chain, keys: Keys) -> Tensor:
    """A token for each row after `chain`; -1 for a row with no distribution."""
    return _run_chain(logits, chain, keys, np.empty((len(logits), 0), np.float32))


def summarize(logits: Tensor) -> Tensor:
    """Each row's log-sum-exp and entropy: [2, rows] float64."""
    table = np.empty((2, len(logits)))
    _run(_summarize, logits, table)
    return torch.from_numpy(table)
