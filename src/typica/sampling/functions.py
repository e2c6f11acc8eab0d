"""`truncate` and `sample`: a strategy on logits from anywhere."""

import numpy as np
from torch import Tensor

from typica.errors import StrategyError, whole_number
from typica.sampling.arguments import History, as_history, as_logits
from typica.sampling.noise import fork, key_of, settle_seed
from typica.sampling.sampler import Sampler
from typica.strategy import parse


def truncate(logits: Tensor, strategy: str, *, history: History | None = None) -> Tensor:
    """Apply a strategy to `logits` [rows, vocab], which are left as they are. Dropped tokens become -inf.

    The softmax of the result is the distribution that `sample` draws from. Half-precision logits come back as
    float32. Penalties need `history`, each row's tokens so far, in which negative ids are padding.
    """
    logits = as_logits(logits)
    sampler, seen = _prepare(strategy, history, logits)
    return sampler.truncate(logits, seen)


def sample(
    logits: Tensor, strategy: str, *, seed: int | None = None, step: int = 0, history: History | None = None
) -> Tensor:
    """Draw one token id for each row of `logits` [rows, vocab], independently.

    A row's random numbers are a function of `seed`, its index and `step`, so count `step` up in a loop.
    """
    logits = as_logits(logits)
    sampler, seen = _prepare(strategy, history, logits)
    key = np.array([key_of(settle_seed(seed), whole_number("step", step, least=0))], np.uint64)
    return sampler.sample(logits, seen, fork(key, np.arange(len(logits), dtype=np.uint64)))


def _prepare(strategy: str, history: History | None, logits: Tensor) -> tuple[Sampler, Tensor | None]:
    sampler = Sampler(parse(strategy).steps)
    if sampler.mirostats:
        raise StrategyError("mirostat keeps state between steps; use typica.generate or typica.LogitsProcessor.")
    if not sampler.looking_back:
        return sampler, None
    if history is None:
        raise StrategyError(f"{sampler.looking_back[0]} needs each row's tokens so far; pass them as history=.")
    return sampler, as_history(history, logits)
