"""Ghazvininejad et al.: predict masked tokens all at once, and then mask and predict some of them again.

The policies other than their own, and the schedule that goes with those, are Mansimov et al.'s.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from typica.errors import InputError
from typica.sampling.noise import key_of
from typica.training.recipe import Example, Loss
from typica.translation.blocks import Shape, Stack
from typica.translation.layout import Encoded, Ints, Layout
from typica.translation.parallel import DEFAULT_PASSES, Candidate, LengthHead, Options, Parallel
from typica.translation.transformer import MASK, token_loss

DEFAULT_LENGTHS, OWN_POLICY = 5, "mask-predict"

Floats = NDArray[np.floating]
Bools = NDArray[np.bool_]


class Drafts(NamedTuple):
    """A packed value for each token, from the pass that last predicted it."""

    layout: Layout
    tokens: Ints
    log_probs: Floats
    entropies: Floats


# Tokens with the lowest values are masked first.
POLICIES: Mapping[str, Callable[[Drafts, Callable[[], Floats]], Floats | Ints]] = {
    OWN_POLICY: lambda drafts, _: drafts.log_probs,
    "least-confident": lambda drafts, _: drafts.log_probs,
    "lowest-entropy": lambda drafts, _: drafts.entropies,
    "highest-entropy": lambda drafts, _: -drafts.entropies,
    "left-to-right": lambda drafts, _: drafts.layout.positions,
    "uniform": lambda _, draw: draw(),
}


class Method(Parallel):
    options = ("policy", "lengths", "passes")

    def __init__(self, shape: Shape, variant: Mapping[str, str]) -> None:
        super().__init__(shape, variant)
        self.planner, self.decoder = LengthHead(shape.width), Stack(shape, "all", reads_source=True)

    def check(self, options: Options) -> None:
        if options.policy not in (None, *POLICIES):
            raise InputError(f"policy is one of {', '.join(POLICIES)}, not {options.policy!r}.")

    def candidates(self, options: Options) -> int:
        return options.lengths or DEFAULT_LENGTHS

    def translate(self, source: Encoded, options: Options, keys: Sequence[int]) -> list[list[Candidate]]:
        passes, policy = options.passes or DEFAULT_PASSES, options.policy or OWN_POLICY
        owners, layout = self.planner.likeliest(source, self.candidates(options))
        drafts = Drafts(layout, np.empty_like(layout.positions), *np.zeros((2, len(layout.positions)), np.float32))
        history, before = list[Ints](), np.zeros(len(layout.positions), bool)

        def draw() -> Floats:
            streams = [(key_of(keys[owner], len(history)), n) for owner, n in zip(owners, layout.lengths, strict=True)]
            return np.concatenate([np.random.default_rng(key).random(length) for key, length in streams])

        for done in range(passes):
            counts = how_many(layout.lengths, done, passes, policy)
            if not counts.any():
                break
            masked = lowest(POLICIES[policy](drafts, draw), counts, layout)
            if (masked != before).any():  # the same masks would give the same tokens
                self._predict(drafts, before := masked, source, owners, policy)
            history.append(drafts.tokens.copy())
        scores = np.add.reduceat(drafts.log_probs, layout.starts) / layout.lengths
        found = []
        for rivals in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1):
            best = rivals[scores[rivals].argmax()]
            start, length = layout.starts[best], layout.lengths[best]
            ran = [tokens for done, tokens in enumerate(history) if how_many(length, done, passes, policy)]
            own = [tokens[start : start + length].tolist() for tokens in ran]
            found.append([Candidate(own[-1], {"passes": own})])
        return found

    def loss(self, examples: Sequence[Example]) -> Loss:
        source = self.encode([example.source for example in examples])
        targets, layout = Layout.of([example.target for example in examples], self.device)
        counts = 1 + (torch.rand(len(examples), dtype=torch.float64).numpy() * layout.lengths).astype(np.int64)
        masked = layout.tensor(lowest(torch.rand(len(targets)).numpy(), counts, layout))
        states = self.reread(self.decoder, targets.masked_fill(masked, MASK), layout, source)
        objective, surprisal = token_loss(self.logits(states[masked]), targets[masked])
        assert surprisal is not None
        scale, planning = len(targets) / counts.sum(), self.planner.loss(source, layout)  # as if over every token
        return Loss(scale * objective + planning, scale * surprisal + planning.detach())

    def _predict(self, drafts: Drafts, masked: Bools, source: Encoded, owners: Ints, policy: str) -> None:
        layout, places = drafts.layout, np.flatnonzero(masked)
        drafts.tokens[places] = MASK
        states = self.reread(self.decoder, layout.tensor(drafts.tokens), layout, source, owners)
        tokens, log_probs, entropies = list[Ints](), list[Tensor](), list[Tensor]()
        for logits in self.logits_in_parts(states[layout.tensor(places)]):
            tokens.append(self.largest(logits))
            own = logits.log_softmax(1)
            log_probs.append(own.amax(1))
            if policy.endswith("entropy"):
                entropies.append(-(own.exp() * own).sum(1))
        drafts.tokens[places], drafts.log_probs[places] = np.concatenate(tokens), torch.cat(log_probs).cpu().numpy()
        if entropies:
            drafts.entropies[places] = torch.cat(entropies).cpu().numpy()


def how_many(lengths: Ints, done: int, passes: int, policy: str) -> Ints:
    """The tokens to predict after `done` passes."""
    if policy == OWN_POLICY:
        return lengths * (passes - done) // passes
    return lengths - (lengths - 1) * done // max(passes - 1, 1)


def lowest(values: Floats | Ints, counts: Ints, layout: Layout) -> Bools:
    """Marks so many of each sentence's lowest values; of equal ones, the first."""
    chosen = np.empty(len(values), bool)
    chosen[np.lexsort((values, layout.sentences))] = layout.positions < counts[layout.sentences]
    return chosen
