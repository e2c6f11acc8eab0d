"""Run a chain of truncation steps where the logits are: in the CPU or the GPU kernels, or by the plain definitions.

Refusing a row that is no distribution means waiting for the device. A caller that finds such rows by itself passes
`checks=False`, and gets any token for them.
"""

import math
from functools import cache
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor

from typica import cuda
from typica.errors import InputError
from typica.sampling import kernels, rules
from typica.sampling.arguments import widened
from typica.sampling.kernels import Chain
from typica.sampling.noise import Keys, gumbel_like

_GPU_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_NOT_ON_GPU = ("greedy", "top-n-sigma")  # which need no sort in PyTorch


def check(logits: Tensor) -> None:
    """Refuse logits in which a row is no distribution."""
    _refuse(~logits.amax(-1).isfinite(), logits)


def _refuse(broken: Tensor, logits: Tensor) -> None:
    if broken.any():
        index = int(broken.nonzero()[0])
        peak = float(logits[index].max())
        cause = "holds a NaN" if math.isnan(peak) else "holds +inf" if peak > 0 else "is all -inf"
        raise InputError(f"No token can be chosen: row {index} of the logits {cause}.")


def truncate(logits: Tensor, chain: Chain, *, checks: bool = True) -> Tensor:
    """A new tensor: the logits after `chain`, with dropped tokens at -inf."""
    engine, logits = _engine(logits)
    if engine and (plain := _first_plain(engine, chain)) is not None:
        before = truncate(logits, chain[:plain], checks=checks)
        return truncate(rules.apply(chain[plain][0], before, chain[plain][1]), chain[plain + 1 :], checks=False)
    if engine:
        result: tuple[Tensor, Tensor] = engine.truncate(logits, chain)
        kept, broken = result
        if checks:
            _refuse(broken, logits)
        return kept
    if checks:
        check(logits)
    for name, value in chain:
        logits = rules.apply(name, logits, value)
    return logits if chain else logits.clone()


def sample(logits: Tensor, chain: Chain, keys: Keys, *, checks: bool = True) -> Tensor:
    """One token for each row, drawn from what `chain` keeps."""
    engine, logits = _engine(logits)
    if engine and (plain := _first_plain(engine, chain)) is not None:
        before = truncate(logits, chain[:plain], checks=checks)
        if chain[plain][0] == "greedy":
            return before.argmax(-1)
        return sample(rules.apply(chain[plain][0], before, chain[plain][1]), chain[plain + 1 :], keys, checks=False)
    if engine:
        tokens: Tensor = engine.sample(logits, chain, keys)
        if not checks:
            return tokens.clamp_(min=0)
        _refuse(tokens < 0, logits)
        return tokens
    kept = truncate(logits, chain, checks=checks)
    return (kept - kept.amax(-1, keepdim=True) + gumbel_like(kept, keys)).argmax(-1)


def summarize(logits: Tensor) -> Tensor:
    """Each row's log-sum-exp and entropy in nats: [2, rows]. A token's surprisal is the first less its logit."""
    engine, logits = _engine(logits)
    if engine:
        summary: Tensor = engine.summarize(logits)
        return summary
    return torch.stack([logits.logsumexp(-1), rules.entropy(logits.softmax(-1))[:, 0]])


def surprisals(logits: Tensor, tokens: Tensor) -> Tensor:
    """-ln q of one token in each row."""
    return summarize(logits)[0] - logits.gather(1, tokens[:, None])[:, 0]


def _engine(logits: Tensor) -> tuple[ModuleType | None, Tensor]:
    """The kernels that serve these logits, if any do, and the logits as they are to be read."""
    has_choice = len(logits) > 0 and logits.shape[1] > 1  # Triton 3.6 can't compile for a size of 1
    if cuda.is_opted_in(logits.device) and logits.dtype in _GPU_TYPES and has_choice and (engine := _triton()):
        return engine, logits
    logits = widened(logits)
    return kernels if kernels.takes(logits) else None, logits


@cache
def _triton() -> ModuleType | None:
    if find_spec("triton") is None:
        return None
    from typica.sampling.gpu import launches

    return launches


def _first_plain(engine: ModuleType, chain: Chain) -> int | None:
    if engine is kernels:
        return None
    return next((index for index, (name, _) in enumerate(chain) if name in _NOT_ON_GPU), None)
