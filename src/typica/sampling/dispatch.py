"""Run a chain of truncation steps where the logits are: in the CPU kernels, or by the plain definitions."""

import math

import torch
from torch import Tensor

from typica.errors import InputError
from typica.sampling import kernels, rules
from typica.sampling.kernels import Chain
from typica.sampling.noise import Keys, gumbel_like


def check(logits: Tensor) -> None:
    """Refuse logits in which a row is no distribution."""
    _refuse(~logits.amax(-1).isfinite(), logits)


def _refuse(broken: Tensor, logits: Tensor) -> None:
    if not broken.any():
        return
    index = int(broken.nonzero()[0])
    peak = float(logits[index].max())
    cause = "holds a NaN" if math.isnan(peak) else "holds +inf" if peak > 0 else "is all -inf"
    raise InputError(f"No token can be chosen: row {index} of the logits {cause}.")


def truncate(logits: Tensor, chain: Chain) -> Tensor:
    """A new tensor: the logits after `chain`, with dropped tokens at -inf."""
    if kernels.takes(logits):
        kept, broken = kernels.truncate(logits, chain)
        _refuse(broken, logits)
        return kept
    check(logits)
    for name, value in chain:
        logits = rules.apply(name, logits, value)
    return logits if chain else logits.clone()


def sample(logits: Tensor, chain: Chain, keys: Keys) -> Tensor:
    """One token for each row, drawn from what `chain` keeps."""
    if kernels.takes(logits):
        tokens = kernels.sample(logits, chain, keys)
        _refuse(tokens < 0, logits)
        return tokens
    kept = truncate(logits, chain)
    return (kept - kept.amax(-1, keepdim=True) + gumbel_like(kept, keys)).argmax(-1)


def summarize(logits: Tensor) -> Tensor:
    """Each row's log-sum-exp and entropy in nats: [2, rows]. A token's surprisal is the first less its logit."""
    if kernels.takes(logits):
        return kernels.summarize(logits)
    return torch.stack([logits.logsumexp(-1), rules.entropy(logits.softmax(-1))[:, 0]])


def surprisals(logits: Tensor, tokens: Tensor) -> Tensor:
    """-ln q of one token in each row."""
    return summarize(logits)[0] - logits.gather(1, tokens[:, None])[:, 0]
