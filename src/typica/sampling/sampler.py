"""A strategy's steps, applied in order to a batch of sequences."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from typica.errors import StrategyError
from typica.sampling import dispatch
from typica.sampling.arguments import widened
from typica.sampling.kernels import Chain
from typica.sampling.noise import Keys
from typica.sampling.penalties import PENALTIES
from typica.sampling.registry import OWN_RULES
from typica.strategy import SEARCHES, Step


class Mirostat:
    """Version 2: drop the tokens whose surprise passes μ bits, and steer μ towards the target surprise."""

    def __init__(self, step: Step) -> None:
        self.target, self.rate = step.value, step.options["rate"]
        self.limits: Tensor | None = None  # μ: [rows]
        self.kept = torch.empty(0)

    def truncate(self, logits: Tensor, checks: bool) -> Tensor:
        if self.limits is None:
            self.limits = logits.new_full((len(logits),), min(2 * self.target, 1e30))
        self.kept = dispatch.truncate(logits, [("epsilon", torch.exp2(-self.limits)[:, None])], checks=checks)
        return self.kept

    def observe(self, tokens: Tensor) -> None:
        assert self.limits is not None
        surprise = dispatch.surprisals(self.kept, tokens).to(self.limits) / math.log(2)
        # transformers pads a finished row with a token that was never kept.
        self.limits = self.limits - self.rate * (surprise - self.target).nan_to_num(posinf=0)


class Sampler:
    """Neighbouring truncation steps run as one chain; a step that rewrites logits runs between two chains."""

    def __init__(self, steps: Sequence[Step], *, checks: bool = True) -> None:
        if steps and steps[-1].name in SEARCHES:
            raise StrategyError(f"{steps[-1].name} searches over whole texts, not one step; use typica.generate.")
        self.checks = checks
        self.steps = [step for step in steps if step.name != "pure"]
        self.mirostats = {index: Mirostat(step) for index, step in enumerate(self.steps) if step.name == "mirostat"}
        self.looking_back = [
            step.name
            for step in self.steps
            if step.name in PENALTIES or (step.name in OWN_RULES and OWN_RULES[step.name].needs_history)
        ]

    def truncate(self, logits: Tensor, history: Tensor | None) -> Tensor:
        """New logits, whose softmax is the distribution to draw from."""
        return dispatch.truncate(*self._up_to_last_chain(logits, history), checks=self.checks)

    def sample(self, logits: Tensor, history: Tensor | None, keys: Keys) -> Tensor:
        tokens = dispatch.sample(*self._up_to_last_chain(logits, history), keys, checks=self.checks)
        self.observe(tokens)
        return tokens

    def observe(self, tokens: Tensor) -> None:
        """Learn which tokens were drawn from the last logits."""
        for mirostat in self.mirostats.values():
            mirostat.observe(tokens)

    def select(self, rows: Tensor) -> None:
        """Keep the state of these rows only."""
        for mirostat in self.mirostats.values():
            if mirostat.limits is not None:
                mirostat.limits = mirostat.limits[rows]

    def _up_to_last_chain(self, logits: Tensor, history: Tensor | None) -> tuple[Tensor, Chain]:
        chain: list[tuple[str, Tensor | float]] = []
        for index, step in enumerate(self.steps):
            if step.is_greedy:
                chain.append(("greedy", 0))
            elif step.name in OWN_RULES:
                logits, chain = OWN_RULES[step.name](step, dispatch.truncate(logits, chain), history), []
            elif step.name in PENALTIES or index in self.mirostats:
                logits, chain = dispatch.truncate(logits, chain, checks=self.checks) if chain else widened(logits), []
                if index in self.mirostats:
                    logits = self.mirostats[index].truncate(logits, self.checks)
                else:
                    assert history is not None
                    logits = PENALTIES[step.name](logits, history, step.value)
            else:
                chain.append((step.name, step.value))
        return logits, chain
